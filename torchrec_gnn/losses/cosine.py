"""Losses on the unit sphere."""

import math
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.scoring import BatchScores
from torchrec_gnn.ops import linear, take, unit
from torchrec_gnn.options import NonNegative, Positive, checked
from torchrec_gnn.scores import Score, ScoreName


class SSM(Loss):
    """Cosine softmax, with the positive left out of the sum: the mean of −p/τ + ln Σ exp(n/τ).

    Args:
        temperature: τ.
        pool_positives: Replaces exp(p/τ) by its mean over the batch's rows of the same user.
    """

    power = 1.0

    @checked
    def __init__(
        self,
        temperature: Positive = 0.15,
        pool_positives: bool = False,
        score: ScoreName | Score = "cosine",
        l2_weight: NonNegative = 1e-5,
        **common: Any,
    ) -> None:
        super().__init__(score=score, l2_weight=l2_weight, **common)
        self.temperature, self.pool_positives = temperature, pool_positives

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        positive, negatives = (part / self.temperature for part in scores.positive_and_negatives())
        if self.pool_positives:
            users = scores.vectors.batch.users
            same = users.unsqueeze(1) == users
            pooled = torch.where(same, positive.T, -torch.inf).logsumexp(1)
            positive = pooled - same.sum(1).to(pooled.dtype).log()
        # A row that ignores all its negatives has nothing to push away.
        pushed = negatives.logsumexp(1).nan_to_num(math.nan, math.inf, neginf=0)
        return {"ranking": self.power * pushed.mean() - positive.mean()}


class BSL(SSM):
    """Bilateral softmax (Wu et al., ICDE 2024): SSM with its negatives' term times `power`."""

    @checked
    def __init__(self, power: Positive = 1.1, **common: Any) -> None:
        super().__init__(**common)
        self.power = power


class DirectAU(Loss):
    """Alignment and uniformity (Wang et al., KDD 2022), on unit vectors. It uses no negatives.

    Args:
        uniformity_weight: The paper's γ.
    """

    @checked
    def __init__(self, uniformity_weight: NonNegative = 2.0, **common: Any) -> None:
        super().__init__(**common)
        self.require_inner_product("would not train it")
        self.uniformity_weight = uniformity_weight

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        users = unit(scores.anchors)
        items = unit(take(scores.vectors.final.item, scores.local.positives))
        terms = {"alignment": (users - items).square().sum(1).mean()}
        if len(users) > 1:
            both = _uniformity(users) + _uniformity(items)
            terms["uniformity"] = self.uniformity_weight / 2 * both
        return terms


def _uniformity(x: Tensor) -> Tensor:
    """ln of the mean of exp(−2 |x − y|²) over pairs of different rows."""
    squares = x.square().sum(1)  # not all 1: an empty history stays zero
    exponents = linear(4 * x, x, -2 * squares)
    exponents = torch.diagonal_scatter(exponents, x.new_full((len(x),), -torch.inf))
    return (exponents.exp().sum(1) @ (-2 * squares).exp() / (len(x) * (len(x) - 1))).log()
