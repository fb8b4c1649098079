import logging
from collections.abc import Iterator
from typing import Literal

import torch
from torch import Generator, Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import draw_present
from torchrec_gnn.options import Count, Described, checked

log = logging.getLogger(__name__)

EpochScheme = Literal["user", "edge", "filtered_edge"]


class Sampler(Described):
    """The base of every sampler. It draws users and positives; a subclass draws the `negatives`.

    Args:
        num_negatives: Per row.
        epoch: An epoch has one row per training pair. With "user", a row is a uniform user and one
            of their items, so light users weigh as much as heavy ones. With "edge" and
            "filtered_edge", each pair comes once, shuffled. Only with "edge" may a negative be one
            of the user's own items.
    """

    @checked
    def __init__(self, num_negatives: Count = 1, epoch: EpochScheme = "user") -> None:
        self.num_negatives, self.epoch = num_negatives, epoch

    @property
    def filtered(self) -> bool:
        """Whether negatives must lie outside the user's training items."""
        return self.epoch != "edge"

    def setup(self, graph: Graph) -> None:
        """Reads the training graph, before the first epoch."""
        self.graph = graph
        interactions, usable = graph.interactions, graph.user_degree > 0
        if self.filtered:
            has_all = graph.user_degree == graph.num_items
            usable &= ~has_all
            if has_all.any():
                count = int(has_all.sum())
                log.warning(f"Not sampling {count:,} users who have every item, so no negative.")
        if not usable.any():
            raise InputError("nothing to train on: no user has both a positive and a negative item")
        self.users = usable.nonzero().squeeze(1)
        self.pairs = torch.stack([interactions.row, interactions.col])[:, usable[interactions.row]]

    def __len__(self) -> int:
        """Rows per epoch."""
        return self.pairs.size(1)

    def batches(self, batch_size: int, generator: Generator, epoch: int = 1) -> Iterator[Batch]:
        """One epoch, whose number counts from 1. All chance comes from `generator`."""
        for users, positives in self._rows(generator).split(batch_size, dim=1):
            negatives = self.negatives(users, generator)
            yield Batch(users, torch.cat([positives.unsqueeze(1), negatives], dim=1))

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        """[rows, num_negatives] items."""
        raise NotImplementedError

    def _rows(self, generator: Generator) -> Tensor:
        device = self.pairs.device
        if self.epoch != "user":
            return self.pairs[:, torch.randperm(len(self), generator=generator, device=device)]
        chosen = torch.randint(len(self.users), (len(self),), generator=generator, device=device)
        users = self.users[chosen]
        return torch.stack([users, draw_present(self.graph.interactions, users, generator)])
