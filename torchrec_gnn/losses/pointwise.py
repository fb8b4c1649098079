"""Losses that pull each positive's score p and each negative's n towards fixed targets."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.l2 import L2Form
from torchrec_gnn.options import Fraction, NonNegative, Positive, Real, checked
from torchrec_gnn.scores import Score, ScoreName


class Binary(Loss):
    """Balanced cross-entropy: the mean of softplus(−p) plus the mean of softplus(n)."""

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return F.softplus(-positive).mean() + F.softplus(negatives).mean()


class BCE(Loss):
    """Cross-entropy, summed over every pair in the batch."""

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return F.softplus(-positive).sum() + F.softplus(negatives).sum()


class MSE(Loss):
    """The mean over rows of ((p − 1)² + Σ n²) / 2."""

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        negatives = negatives.masked_fill(negatives == -torch.inf, 0)
        return ((positive - 1).square().sum() + negatives.square().sum()) / (2 * len(positive))


class CCL(Loss):
    """SimpleX's cosine contrastive loss: the mean of max(0, 1 − p) + w · mean max(0, n − margin).

    Args:
        negative_weight: w. None means the number of negatives, so their sum.
    """

    @checked
    def __init__(
        self,
        margin: Real = 0.7,
        negative_weight: Positive | None = 10.0,
        score: ScoreName | Score = "cosine",
        l2: L2Form = "table",
        l2_weight: NonNegative = 1e-4,
        dropout: Fraction = 0.1,
        **common: Any,
    ) -> None:
        super().__init__(score=score, l2=l2, l2_weight=l2_weight, dropout=dropout, **common)
        self.margin, self.negative_weight = margin, negative_weight

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        weight = (self.negative_weight or negatives.size(1)) / negatives.size(1)
        pushed = (negatives - self.margin).relu_().sum()
        return ((1 - positive).relu().sum() + weight * pushed) / len(positive)
