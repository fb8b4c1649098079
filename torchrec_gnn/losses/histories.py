"""Softmax losses on each row's user's whole history, in place of the row's one positive."""

import math
from dataclasses import replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.scoring import BatchScores
from torchrec_gnn.ops import log_partition, spmm, spmm_and_take, take
from torchrec_gnn.options import Count, NonNegative, Positive, checked
from torchrec_gnn.scores import Score, ScoreName

MAX_AUTO_TEMPERATURE = 0.5


class HistoryLoss(Loss):
    def __init__(self, **common: Any) -> None:
        super().__init__(**common)
        self.require_inner_product("scores whole histories")

    def setup(self, graph: Graph) -> None:
        self.to_users, self.num_items = graph.to_users, graph.num_items

    def extend(self, batch: Batch) -> Batch:
        return replace(batch, needs_all_items=True)

    def sides(self, scores: BatchScores) -> tuple[Tensor, Tensor]:
        """The rows' users and all items, such that an inner product includes the item's bias."""
        vectors, users = scores.vectors, scores.anchors
        items = self.score.prepare(vectors.final.item)
        if vectors.bias is None:  # a user's own bias cancels in the softmax
            return users, items
        return F.pad(users, (0, 1), value=1), torch.column_stack([items, vectors.bias.item])

    def histories(
        self, rows: Tensor, items: Tensor, taken: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The size of each row's history, the sum of its `items`, and `items[taken]`."""
        sizes = self.to_users.target_degree(items.dtype)[rows, 0]
        matrix = self.to_users.normalized(0, 0, items.dtype)
        if len(items) == self.num_items:
            return sizes, *spmm_and_take(matrix, items, rows, taken)
        # The rest are negatives that a sampler made up.
        return sizes, spmm(matrix, items[: self.num_items], rows), take(items, taken)


class Multinomial(HistoryLoss):
    """Mult-VAE's: the log-likelihood of the history, under a softmax over all items.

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
        self.kl_weight, self.anneal_steps = kl_weight, anneal_steps
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def reset_parameters(self) -> None:
        self.steps.zero_()

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        (users, items), vectors = self.sides(scores), scores.vectors
        sizes, own, items = self.histories(vectors.batch.users, items)
        counted = torch.arange(len(items), device=items.device) < self.num_items
        total = log_partition(users, items, sizes, counted) - (users * own).sum()
        terms = {"ranking": total / len(users)}
        if vectors.posterior is not None:
            self.steps += self.training
            mean, log_variance = (part[: len(users)] for part in vectors.posterior)
            divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
            terms["kl"] = (
                self.kl_weight * (self.steps / self.anneal_steps).clamp(max=1) * divergence
            )
        return terms


class HistorySoftmax(HistoryLoss):
    """The mean over the histories' pairs of −p/τ + ln mean exp(n/τ).

    The second term is the same for all of a user's pairs, so negatives are scored once per user
    and not once per pair. The batch's negatives are pooled and dealt out to groups of its users.

    Args:
        temperature: τ. "auto" is 1 / ln(items / 20), and at most 0.5.
        negatives_per_user: At most.
    """

    steps_per_epoch = 8  # the rows are few, and a graph model pays for all pairs at every step

    @checked
    def __init__(
        self,
        temperature: Positive | Literal["auto"] = "auto",
        negatives_per_user: Count = 1024,
        score: ScoreName | Score = "cosine",
        ranking_score: ScoreName | Score | None = "dot",
        l2_weight: NonNegative = 0.0,
        **common: Any,
    ) -> None:
        super().__init__(score=score, ranking_score=ranking_score, l2_weight=l2_weight, **common)
        self.temperature, self.negatives_per_user = temperature, negatives_per_user

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        (users, items), local = self.sides(scores), scores.local
        users = users / self._temperature()
        pool = [local.negatives.flatten(), *([] if local.shared is None else [local.shared])]
        sizes, own, negatives = self.histories(scores.vectors.batch.users, items, torch.cat(pool))
        total, count = -(users * own).sum(), math.ceil(len(negatives) / self.negatives_per_user)
        groups = (part.tensor_split(count) for part in (users, negatives, sizes))
        for queries, keys, weights in zip(*groups, strict=True):
            if len(queries):
                total = total + log_partition(queries, keys, weights)
                total = total - weights.sum() * math.log(len(keys))
        return {"ranking": total / sizes.sum()}

    def _temperature(self) -> float:
        if self.temperature != "auto":
            return self.temperature
        return 1 / max(1 / MAX_AUTO_TEMPERATURE, math.log(self.num_items / 20))
