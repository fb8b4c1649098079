"""Samplers whose negatives serve the whole batch, so that one matrix product scores them."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from torchrec_gnn.batch import Batch
from torchrec_gnn.ops import take
from torchrec_gnn.ops.backend import can_read
from torchrec_gnn.options import Count, checked
from torchrec_gnn.samplers.base import EpochScheme, Sampler

ENTRIES_PER_SEARCH = 2  # about equal in cost


class SharedSampler(Sampler):
    """Uniform negatives, the same for every row. A row ignores those that its epoch filters."""

    @checked
    def __init__(self, num_negatives: Count = 500, epoch: EpochScheme = "user") -> None:
        super().__init__(num_negatives, epoch)

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        shape, device = (self.num_negatives,), batch.users.device
        shared = torch.randint(self.graph.num_items, shape, generator=generator, device=device)
        return replace(batch, shared=shared, ignored=_owned(self, batch, shared))


class InBatchSampler(Sampler):
    """The other rows' positives are a row's negatives, so popular items are drawn more."""

    min_batch_size = 2

    @checked
    def __init__(self, epoch: EpochScheme = "user") -> None:
        super().__init__(epoch=epoch)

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
