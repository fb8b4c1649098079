"""What passes between sampler, model and loss. None of the three sees the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Rows of one user, one positive and some negatives, as a sampler draws them."""

    users: Tensor
    """[rows]"""
    items: Tensor
    """[rows, 1 + negatives]: the positive, then that row's negatives."""

    @property
    def positives(self) -> Tensor:
        return self.items[:, 0]

    @property
    def negatives(self) -> Tensor:
        return self.items[:, 1:]

    def __len__(self) -> int:
        return len(self.users)

    def request(self, num_items: int) -> Request:
        """The vectors that scoring this batch takes."""
        if self.items.numel() >= num_items:  # then it is cheaper to embed each item once
            return Request(self.users, None, self, self)
        slots = torch.arange(self.items.numel(), device=self.items.device)
        local = replace(self, items=slots.view_as(self.items))
        return Request(self.users, self.items.flatten(), self, local)


class Request(NamedTuple):
    """The users and items that a model is asked to embed. None means all of them."""

    users: Tensor | None = None
    items: Tensor | None = None
    batch: Batch | None = None
    """In training, the batch that they come from."""
    local: Batch | None = None
    """The same batch, with each item replaced by its position in the answer."""


class Pair(NamedTuple):
    user: Tensor
    item: Tensor


@dataclass(frozen=True)
class Vectors:
    """A model's answer to a `Request`."""

    request: Request
    final: Pair
    """The vectors that are scored."""
    initial: Pair
    """The same rows before any propagation, for batch L2."""
    tables: tuple[Tensor, ...]
    """The whole embedding tables, for table L2."""

    @property
    def local(self) -> Batch:
        assert self.request.local is not None, "only vectors made for a batch can be scored"
        return self.request.local
