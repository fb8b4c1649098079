"""The sparse rows of a request, and the best entries of each."""

import torch
from torch import Tensor

from torchrec_gnn.data.splits import distinct
from torchrec_gnn.ops import Pattern, SparseMatrix, TopK


def pairs_of(pattern: Pattern, rows: Tensor) -> Tensor:
    """[2, entries]: the place in `rows`, and the column. Row -1 has no entries."""
    places = (rows >= 0).nonzero().squeeze(1)
    owner, entry = pattern.entries_of(rows[places])
    return torch.stack([places[owner], pattern.compressed.indices[entry].long()])


def union(parts: list[Tensor], shape: tuple[int, int]) -> Pattern:
    """Of [2, entries] tensors; sorted, and with each entry once."""
    row, col = distinct(torch.cat(parts, dim=1).cpu(), shape[1]).to(parts[0].device)
    return Pattern(row, col, shape)


def added_up(pairs: Tensor, weights: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    keys, slot = (pairs[0] * shape[1] + pairs[1]).unique(return_inverse=True)
    pattern = Pattern.of_rows(keys // shape[1], keys % shape[1], shape)
    return SparseMatrix(pattern, weights.new_zeros(len(keys)).index_add_(0, slot, weights))


def within(pattern: Pattern, rows: Tensor, columns: Tensor) -> Pattern:
    """These rows and columns of it. The columns are sorted, and at least one."""
    owner, entry = pattern.entries_of(rows)
    own = pattern.compressed.indices[entry].long()
    place = torch.searchsorted(columns, own).clamp_(max=len(columns) - 1)
    is_listed = columns[place] == own
    return Pattern(owner[is_listed], place[is_listed], (len(rows), len(columns)))


def best_of_each(groups: Tensor, scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The places of each group's `k` highest scores, by group and best first, and their ranks
    from 0. Equal scores keep their order.
    """
    # A float's bits sort as it does once those of a negative one are flipped, so one sort will do.
    bits = (scores.float() + 0).view(torch.int32).long()
    order = ((groups << 32) - torch.where(bits < 0, bits ^ (2**31 - 1), bits)).argsort(stable=True)
    sizes = torch.bincount(groups)
    ranks = torch.arange(len(order), device=order.device) - (sizes.cumsum(0) - sizes)[groups[order]]
    kept = (ranks < k).nonzero().squeeze(1)
    return order[kept], ranks[kept]


def top_k_of_pairs(pairs: Tensor, scores: Tensor, num_rows: int, k: int) -> TopK:
    """It is only as wide as its longest list."""
    places, ranks = best_of_each(pairs[0], scores, k)
    shape, rows = (num_rows, int(ranks.max()) + 1 if len(ranks) else 0), pairs[0, places]
    found = TopK(scores.new_full(shape, -torch.inf), pairs.new_full(shape, -1))
    found.scores[rows, ranks], found.indices[rows, ranks] = scores[places], pairs[1, places]
    return found
