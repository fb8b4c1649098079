import copy
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchrec_gnn.batch import Batch
from torchrec_gnn.training import Trainer


class Plain(nn.Module):
    """`weights` is a copy of our model, which only holds parameters and options here."""

    name = "plain PyG"
    fused_adam = True

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.weights: Any = copy.deepcopy(trainer.model)
        self.graph, self.settings = trainer.graph, trainer.settings
        self.options: Any = vars(trainer.loss) | {"dropout": trainer.loss.dropout.p}

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    @cached_property
    def optimizer(self) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), self.settings.lr, fused=self.fused_adam or None)

    def step(self, batch: Batch) -> None:
        self.optimizer.zero_grad()
        self.loss(batch).backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters(), self.settings.clip_norm)
        self.optimizer.step()

    def bpr(self, final: Tensor, initial: Tensor) -> Tensor:
        """From [rows, 3, width]: each row's user, positive and negative."""
        scores = (final[:, :1] * final[:, 1:]).sum(-1)
        l2 = self.options["l2_weight"] / 2 * initial.square().sum() / len(initial)
        return F.softplus(scores[:, 1] - scores[:, 0]).mean() + l2


def linear(lin: Any, x: Tensor) -> Tensor:
    """With the weights of one of our layers, and none of its code."""
    return F.linear(x, lin.weight, lin.bias)
