from dataclasses import replace
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.l2 import L2Form
from torchrec_gnn.losses.scoring import BatchScores
from torchrec_gnn.ops import Pattern, most_overlapping, take
from torchrec_gnn.options import Count, NonNegative, checked


class Similar(NamedTuple):
    """[nodes, neighbours] each. A missing neighbour is the node itself, with weight 0."""

    nodes: Tensor
    weights: Tensor


class UltraGCNLoss(Loss):
    r"""The loss of `UltraGCN <https://arxiv.org/abs/2110.15114>`_, where the graph sets weights in
    place of propagating. It is summed over the rows; with :math:`sp` for softplus, a row is

    .. math::
        (w_1 + w_2 \beta_{u,i}) \, sp(-s_{u,i})
        + \frac{W}{N} \sum_j (w_3 + w_4 \beta_{u,j}) \, sp(s_{u,j})
        + c_I \sum_{k \in S(i)} \omega_{i,k} \, sp(-s_{u,k})
        + c_U \sum_{v \in S(u)} \omega_{u,v} \, sp(-s_{v,i})

    Args:
        negative_weight: :math:`W`.
        item_weight: :math:`c_I`; 0 is UltraGCN-base.
        user_weight: :math:`c_U`.
        num_neighbors: The size of each :math:`S`.
        main: "bpr" replaces the terms in :math:`w_1` and :math:`w_3` by BPR.
    """

    @checked
    def __init__(
        self,
        w1: NonNegative = 1e-7,
        w2: NonNegative = 1.0,
        w3: NonNegative = 1e-7,
        w4: NonNegative = 1.0,
        negative_weight: NonNegative = 10.0,
        item_weight: NonNegative = 1e-3,
        user_weight: NonNegative = 0.0,
        num_neighbors: Count = 10,
        main: Literal["bce", "bpr"] = "bce",
        l2: L2Form = "table",
        **common: Any,
    ) -> None:
        super().__init__(l2=l2, **common)
        self.w1, self.w3 = (w1, w3) if main == "bce" else (0.0, 0.0)
        self.w2, self.w4, self.negative_weight, self.main = w2, w4, negative_weight, main
        self.item_weight, self.user_weight = item_weight, user_weight
        self.num_neighbors = num_neighbors

    def setup(self, graph: Graph) -> None:
        self.user_beta = _as_source(graph.user_degree).float()
        self.item_beta = (graph.item_degree + 1).rsqrt()
        if self.item_weight:
            self.similar_items = similar_rows(graph.interactions.transposed, self.num_neighbors)
        if self.user_weight:
            self.similar_users = similar_rows(graph.interactions, self.num_neighbors)

    def extend(self, batch: Batch) -> Batch:
        items = self.similar_items.nodes[batch.positives] if self.item_weight else None
        users = self.similar_users.nodes[batch.users] if self.user_weight else None
        return replace(batch, related_items=items, related_users=users)

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        batch, local = scores.vectors.batch, scores.local
        positive, negatives = scores.positive_and_negatives()
        user_beta, item_beta = (
            self.user_beta[batch.users].unsqueeze(1),
            take(self.item_beta, batch.items),
        )
        positive_beta, negative_beta = item_beta[:, :1], item_beta[:, 1:]
        if batch.shared is not None:
            shared_beta = self.item_beta[batch.shared].expand(len(batch), -1)
            negative_beta = torch.cat([negative_beta, shared_beta], dim=1)
        share = self.negative_weight / negatives.size(1)
        pull = self.w1 + self.w2 * user_beta * positive_beta
        push = (share * self.w4 * user_beta * negative_beta).add_(share * self.w3)
        terms = {"constraint": _weighted(pull, -positive) + _weighted(push, negatives)}
        if self.main == "bpr":
            terms["ranking"] = F.softplus(negatives - positive).mean(1).sum()
        if local.related_items is not None:
            weights = self.item_weight * self.similar_items.weights[batch.positives]
            terms["item_item"] = _weighted(weights, -scores.of_own_items[2])
        if local.related_users is not None:
            weights = self.user_weight * self.similar_users.weights[batch.users]
            terms["user_user"] = _weighted(weights, -scores.of_users(local.related_users))
        return terms


def similar_rows(pattern: Pattern, k: int) -> Similar:
    r"""The `k` largest :math:`\omega_{i,j} = G_{ij} \sqrt{g_i + 1} / (g_i \sqrt{g_j + 1})` for each
    row, where :math:`G` is the pattern times its transpose and :math:`g` its row sums.
    """
    reach = pattern.transposed.row_lengths[pattern.col]
    g = reach.new_zeros(pattern.shape[0]).index_add_(0, pattern.row, reach)
    overlap, nodes = most_overlapping(pattern, k, (g + 1).rsqrt())
    itself = torch.arange(len(g), device=g.device).unsqueeze(1)
    weights = overlap.clamp(min=0) * _as_source(g).float().unsqueeze(1)
    return Similar(torch.where(nodes < 0, itself, nodes), weights)


def _as_source(degree: Tensor) -> Tensor:
    return torch.where(degree > 0, (degree.double() + 1).sqrt() / degree, 0)


def _weighted(weights: Tensor, logits: Tensor) -> Tensor:
    return torch.dot(weights.flatten().to(logits.dtype), F.softplus(logits).flatten())
