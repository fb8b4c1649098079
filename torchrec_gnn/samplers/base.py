import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import AbsentColumns, Pattern, WeightedColumns, draw_any, draw_present
from torchrec_gnn.options import Count, Described, checked

log = logging.getLogger(__name__)

EpochScheme = Literal["user", "edge", "filtered_edge", "item", "each_user"]

WEIGHT_STEPS = 256  # per unit of weight; exact draws need whole numbers
MAX_DRAWS = 2**23


class Sampler(Described):
    """The base of every sampler. It draws users and positives; a subclass draws the `negatives`.

    Args:
        num_negatives: Per row.
        epoch: An epoch has one row per training pair. With "user", a row is a uniform user and one
            of their items, so light users weigh as much as heavy ones. With "edge" and
            "filtered_edge", each pair comes once, shuffled. With "item", a row is a uniform query
            item, one of its users and another of their items. Only with "edge" may a negative be
            one of the user's own items. "each_user" is shorter: each user comes once, shuffled.

    Where edges have weights, a node's edges are drawn in proportion to them. An edge epoch then
    keeps each user's number of rows, and draws their items.
    """

    min_batch_size = 1
    max_rows: int | None = None
    """If set, an epoch is a fresh random part of what it would be."""

    @checked
    def __init__(self, num_negatives: Count = 1, epoch: EpochScheme = "user") -> None:
        self.num_negatives, self.epoch = num_negatives, epoch

    @property
    def filtered(self) -> bool:
        """Whether negatives must lie outside the user's training items."""
        return self.epoch != "edge"

    def setup(self, graph: Graph) -> None:
        """Reads the training graph, before the first epoch."""
        self.graph, everything = graph, graph.interactions
        usable, weights = self._usable_users(graph), graph.interaction_weights
        self.pairs = everything
        if (graph.user_degree[~usable] > 0).any():
            kept = usable[everything.row]
            self.pairs = Pattern(everything.row[kept], everything.col[kept], everything.shape)
            weights = None if weights is None else weights[kept]
        nothing = Pattern(everything.row[:0], everything.col[:0], everything.shape)
        self.excluded = everything if self.filtered else nothing
        self.__dict__.pop("allowed", None)
        self._num_users = int(self.pairs.row_lengths.count_nonzero())
        self.by_weight = None
        if weights is not None:
            side = self.pairs.transposed if self.epoch == "item" else self.pairs
            self.by_weight = WeightedColumns(side, weights)

    @property
    def num_rows(self) -> int:
        """Per epoch."""
        rows = self._num_users if self.epoch == "each_user" else len(self.pairs)
        return min(rows, self.max_rows or rows)

    @cached_property
    def allowed(self) -> AbsentColumns:
        return AbsentColumns(self.excluded)

    def negatives_per_row(self, batch_size: int) -> tuple[int, int]:
        """Its own and shared ones, for the estimate of memory."""
        return self.num_negatives, 0

    def batches(self, batch_size: int, generator: Generator, epoch: int = 1) -> Iterator[Batch]:
        """One epoch, whose number counts from 1. All chance comes from `generator`."""
        rows, batch_size = self._rows(generator), min(batch_size, self.num_rows)
        degrees = F.pad(
            self.graph.to_users.pattern.row_lengths[rows[0]], (0, -rows.size(1) % batch_size)
        )
        sums = degrees.view(-1, batch_size).sum(1).tolist()  # the epoch's one read
        count = 1 if rows.is_cpu else self._batches_per_draw(batch_size)
        for number, (users, positives, *queries) in enumerate(rows.split(count * batch_size, 1)):
            query, own = (
                queries[0] if queries else None,
                sums[number * count : (number + 1) * count],
            )
            batch = Batch(users, positives.unsqueeze(1), queries=query, degree_sum=sum(own))
            batch = self.complete(batch, generator, epoch)
            if count > 1:
                yield from batch.split(batch_size, own)
            else:
                yield batch if batch.users is users else replace(batch, degree_sum=None)

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        """Adds the negatives. Override this if they are shared, or need more than the user."""
        return batch.with_negatives(self.negatives(batch.users, generator))

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        """[rows, num_negatives] items."""
        raise NotImplementedError

    def uniform(self, users: Tensor, count: int, generator: Generator) -> Tensor:
        """[rows, count] items, uniform among those that the epoch allows each user."""
        if self.filtered:
            return self.allowed.draw(users, count, generator)
        return draw_any(self.graph.num_items, (len(users), count), generator)

    def weighted_by_degree(self, power: float) -> AbsentColumns:
        """The items that the epoch allows each user, to draw by their degree to this power."""
        # An untouched item keeps a sliver, as it may be the only negative that a user has.
        weights = (self.graph.item_degree.double() ** power * WEIGHT_STEPS).round().clamp(min=1)
        return AbsentColumns(self.excluded, weights.long())

    def _batches_per_draw(self, batch_size: int) -> int:
        """A GPU draws for many batches in the time of one. A user's sampler may look at each."""
        own, shared = self.negatives_per_row(batch_size)
        is_by_row = not shared and type(self).__module__.startswith(f"{__package__}.")
        return max(1, MAX_DRAWS // (own * batch_size)) if is_by_row else 1

    def _usable_users(self, graph: Graph) -> Tensor:
        needed = 2 if self.epoch == "item" else 1
        usable = graph.user_degree >= needed
        if self.filtered and (has_all := graph.user_degree == graph.num_items).any():
            usable &= ~has_all
            log.warning(f"Not sampling {int(has_all.sum()):,} users who have every item.")
        if not usable.any():
            positives = "two items, as sampler.epoch=item needs," if needed == 2 else "an item"
            raise InputError(f"nothing to train on: no user has {positives} and lacks another")
        return usable

    def _rows(self, generator: Generator) -> Tensor:
        pairs, device = self.pairs, self.pairs.row.device
        if self.epoch in ("edge", "filtered_edge"):
            order = torch.randperm(len(pairs), generator=generator, device=device)[: self.num_rows]
            users, by_weight = pairs.row[order], self.by_weight
            items = pairs.col[order] if by_weight is None else by_weight.draw(users, generator)
            return torch.stack([users, items])
        side = pairs.transposed if self.epoch == "item" else pairs
        nodes = side.row_lengths.nonzero().squeeze(1)
        if self.epoch == "each_user":
            picks = torch.randperm(len(nodes), generator=generator, device=device)[: self.num_rows]
        else:
            picks = torch.randint(len(nodes), (self.num_rows,), generator=generator, device=device)
        starts = nodes[picks]
        if self.by_weight is None:
            ends = draw_present(side, starts, generator)
        else:
            ends = self.by_weight.draw(starts, generator)
        if self.epoch != "item":
            return torch.stack([starts, ends])
        return torch.stack([ends, draw_present(pairs, ends, generator, other_than=starts), starts])
