from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.scoring import BatchScores
from torchrec_gnn.ops import log_partition, spmm
from torchrec_gnn.options import Count, NonNegative, OptionError, checked
from torchrec_gnn.scores import Dot


class Multinomial(Loss):
    """Mult-VAE's: the log-likelihood of each row's user's whole history, under a softmax over all
    items. It uses neither the row's positive nor its negatives.

    Args:
        kl_weight: The paper's β, for a model that has a posterior.
        anneal_steps: β rises from 0 over these.
    """

    steps: Tensor

    @checked
    def __init__(
        self,
        kl_weight: NonNegative = 0.2,
        anneal_steps: Count = 2000,
        l2_weight: NonNegative = 0.0,
        **common: Any,
    ) -> None:
        super().__init__(l2_weight=l2_weight, **common)
        if not isinstance(self.score, Dot):
            raise OptionError("score: should be dot or cosine, since this loss scores every item")
        self.kl_weight, self.anneal_steps = kl_weight, anneal_steps
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def reset_parameters(self) -> None:
        self.steps.zero_()

    def setup(self, graph: Graph) -> None:
        self.to_users = graph.to_users

    def extend(self, batch: Batch) -> Batch:
        return replace(batch, needs_all_items=True)

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        vectors, users = scores.vectors, scores.anchors
        items, rows = self.score.prepare(vectors.final.item), vectors.batch.users
        if vectors.bias is not None:  # a user's own bias cancels in the softmax
            users, items = (
                F.pad(users, (0, 1), value=1),
                torch.column_stack([items, vectors.bias.item]),
            )
        counted = torch.arange(len(items), device=rows.device) < self.to_users.pattern.shape[1]
        sizes = self.to_users.target_degree(users.dtype)[rows, 0]
        own = spmm(
            self.to_users.normalized(0, 0, users.dtype),
            items[: self.to_users.pattern.shape[1]],
            rows,
        )
        terms = {
            "ranking": (log_partition(users, items, sizes, counted) - (users * own).sum())
            / len(rows)
        }
        if vectors.posterior is not None:
            self.steps += self.training
            mean, log_variance = (part[: len(rows)] for part in vectors.posterior)
            divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
            terms["kl"] = (
                self.kl_weight * (self.steps / self.anneal_steps).clamp(max=1) * divergence
            )
        return terms
