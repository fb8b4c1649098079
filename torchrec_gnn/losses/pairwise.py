"""Losses on the gap between a row's positive p and its negatives n."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.losses.base import Loss
from torchrec_gnn.options import NonNegative, Positive, checked


class BPR(Loss):
    """Bayesian personalised ranking (Rendle et al., 2009): the mean of softplus(n − p)."""

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return F.softplus(negatives - positive).mean()


class Hinge(Loss):
    """PinSAGE's max-margin loss: the mean of max(0, margin + n − p)."""

    @checked
    def __init__(self, margin: NonNegative = 1.0, **common: Any) -> None:
        super().__init__(**common)
        self.margin = margin

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return (negatives - (positive - self.margin)).relu().mean()


class Softmax(Loss):
    """Sampled softmax: the mean of −p + ln(exp p + Σ exp n), on scores over `temperature`."""

    @checked
    def __init__(self, temperature: Positive = 1.0, **common: Any) -> None:
        super().__init__(**common)
        self.temperature = temperature

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        logits = torch.cat([positive, negatives], dim=1) / self.temperature
        return F.cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.long))
