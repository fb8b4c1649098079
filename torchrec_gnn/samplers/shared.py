"""Samplers whose negatives serve the whole batch, so that one matrix product scores them."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Generator, Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import take
from torchrec_gnn.ops.backend import can_read
from torchrec_gnn.options import Count, UpToOne, checked
from torchrec_gnn.samplers.base import EpochScheme, Sampler

ENTRIES_PER_SEARCH = 2  # about equal in cost
MIN_AUTO_NEGATIVES = 1024


class SharedSampler(Sampler):
    """Uniform negatives, the same for every row. A row ignores those that its epoch filters.

    Args:
        num_negatives: "auto" is a quarter of the catalogue, and at least 1,024.
    """

    @checked
    def __init__(
        self, num_negatives: Count | Literal["auto"] = 500, epoch: EpochScheme = "user"
    ) -> None:
        self.is_auto = num_negatives == "auto"
        super().__init__(MIN_AUTO_NEGATIVES if num_negatives == "auto" else num_negatives, epoch)

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if self.is_auto:
            self.num_negatives = max(MIN_AUTO_NEGATIVES, graph.num_items // 4)

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        shared = self.shared(generator)
        return replace(batch, shared=shared, ignored=_owned(self, batch, shared))

    def negatives_per_row(self, batch_size: int) -> tuple[int, int]:
        return 0, self.num_negatives

    def shared(self, generator: Generator) -> Tensor:
        shape, device = (self.num_negatives,), self.pairs.row.device
        return torch.randint(self.graph.num_items, shape, generator=generator, device=device)


class SharedPopularitySampler(SharedSampler):
    """Shared negatives, drawn in proportion to their number of training pairs raised to `power`.

    As in a full softmax, a user's own items are among them, whatever the epoch.
    """

    filtered = False

    @checked
    def __init__(
        self,
        num_negatives: Count | Literal["auto"] = 500,
        epoch: EpochScheme = "user",
        power: UpToOne = 0.5,
    ) -> None:
        super().__init__(num_negatives, epoch)
        self.power = power

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.by_popularity = self.weighted_by_degree(self.power)

    def shared(self, generator: Generator) -> Tensor:
        anyone = self.pairs.row[:1]
        return self.by_popularity.draw(anyone, self.num_negatives, generator)[0]


class InBatchSampler(Sampler):
    """The other rows' positives are a row's negatives, so popular items are drawn more."""

    min_batch_size = 2

    @checked
    def __init__(self, epoch: EpochScheme = "user") -> None:
        super().__init__(epoch=epoch)

    def negatives_per_row(self, batch_size: int) -> tuple[int, int]:
        return 0, batch_size

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        shared = batch.positives
        ignored = _owned(self, batch, shared)
        if ignored is None:
            ignored = shared.unsqueeze(1) == shared
        return replace(batch, shared=shared, ignored=ignored)


def _owned(sampler: Sampler, batch: Batch, items: Tensor) -> Tensor | None:
    """[users, items]: which are training pairs, if the sampler filters those."""
    if not sampler.filtered:
        return None
    pattern, users = sampler.graph.interactions, batch.users
    if not can_read(users) or (batch.degree_sum or 0) > ENTRIES_PER_SEARCH * len(users) * len(
        items
    ):
        return pattern.contains(users.unsqueeze(1), items)
    owner, entry = pattern.entries_of(users)
    # Equal items share one column, and one more takes everything that was not drawn.
    column = items.new_full((pattern.shape[1],), len(items))
    column.scatter_reduce_(0, items, torch.arange(len(items), device=items.device), "amin")
    owned = torch.zeros(len(users), len(items) + 1, dtype=torch.bool, device=items.device)
    columns = take(column, take(pattern.compressed.indices, entry))
    owned.view(-1).index_fill_(0, columns.add_(owner, alpha=len(items) + 1), True)
    return owned.gather(1, column[items].expand(len(users), -1))
