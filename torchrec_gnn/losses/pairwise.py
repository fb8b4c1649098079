"""Losses on the gap between a row's positive and each of its negatives."""

import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.losses.base import Loss


class BPR(Loss):
    """Bayesian personalised ranking (Rendle et al., 2009): the mean of softplus(n − p)."""

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return F.softplus(negatives - positive).mean()
