"""Draws of the columns that a row has, or lacks. The pattern must not repeat an entry."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from torchrec_gnn.ops.backend import array, check_bounds, kernels, suits_kernels
from torchrec_gnn.ops.sparse import Pattern, search_rows

WORK_PER_DRAW = 512


def draw_below(limits: Tensor, count: int, generator: Generator | None) -> Tensor:
    """[limits, count] whole numbers, each uniform below its row's limit."""
    # float32 has too few values to reach every column of a large catalogue evenly.
    shape = (len(limits), count)
    uniform = torch.rand(shape, dtype=torch.float64, device=limits.device, generator=generator)
    return uniform.mul_(limits.unsqueeze(1)).long()


def draw_any(size: int, shape: tuple[int, int], generator: Generator) -> Tensor:
    """`torch.randint`, which on the CPU draws one number at a time."""
    out = torch.empty(shape, dtype=torch.long, device=generator.device)
    if not suits_kernels(out.numel() * WORK_PER_DRAW // 8, out):
        return out.random_(size, generator=generator)
    kernels().draw_uniform(size, _seed(generator), array(out))
    return out


def _seed(generator: Generator) -> int:
    return int(torch.randint(2**62, (), generator=generator))


def draw_present(
    pattern: Pattern, rows: Tensor, generator: Generator | None, other_than: Tensor | None = None
) -> Tensor:
    """One column per row, uniform among that row's entries. Every row must have one.

    `other_than` names an entry of each row that is drawn only if the row has no other.
    """
    indptr, indices, _ = pattern.compressed
    lengths = pattern.row_lengths[rows]
    choices = lengths if other_than is None else (lengths - 1).clamp(min=1)
    entry = indptr[rows] + draw_below(choices, 1, generator).squeeze(1)
    if other_than is not None:
        entry += (indices[entry] >= other_than) & (lengths > 1)
    return indices[entry].long()


class WeightedColumns:
    """Draws among the columns that a row has, in proportion to a positive weight per entry."""

    def __init__(self, pattern: Pattern, weights: Tensor) -> None:
        self.indptr, self.indices, order = pattern.compressed
        weights = weights.detach().double()
        # Each row's shares sum to 1, so that a light row is not lost in a heavy one's rounding.
        totals = weights.new_zeros(pattern.shape[0]).index_add_(0, pattern.row, weights)
        self.starts = F.pad((weights / totals[pattern.row])[order].cumsum(0), (1, 0))

    def draw(self, rows: Tensor, generator: Generator) -> Tensor:
        """One column per row. Every row must have one."""
        first, end = self.indptr[rows], self.indptr[rows + 1]
        point = torch.rand(len(rows), dtype=torch.float64, device=rows.device, generator=generator)
        entry = torch.searchsorted(self.starts, point.add_(self.starts[first]), right=True) - 1
        return self.indices[torch.minimum(entry, end - 1)].long()


class AbsentColumns:
    """Draws among the columns that a row lacks, in proportion to whole `weights` or uniformly.

    Nothing is redrawn, so a nearly full row costs no more than an empty one. Lay the columns end
    to end, each as long as its weight. A point is drawn on that line with the row's entries cut
    out, and then moved on by the length of the entries that lay before it.
    """

    def __init__(self, pattern: Pattern, weights: Tensor | None = None) -> None:
        self.indptr, indices, _ = pattern.compressed
        self.ends = None if weights is None else weights.cumsum(0)
        weights = pattern.row.new_ones(pattern.shape[1]) if weights is None else weights
        self.length = int(weights.sum())
        self.cut = weights.new_zeros(len(indices) + 1)
        torch.index_select(weights, 0, indices, out=self.cut[1:]).cumsum_(0)
        # Where each entry was cut out, offset by row so that all rows sort as one.
        rows = torch.arange(pattern.shape[0], device=indices.device)
        offsets = rows * self.length + self.cut[self.indptr[:-1]]
        self.seams = (weights.cumsum(0) - weights).index_select(0, indices).sub_(self.cut[:-1])
        self.seams += offsets.repeat_interleave(pattern.row_lengths)

    def draw(self, rows: Tensor, count: int, generator: Generator) -> Tensor:
        """`count` columns per row, with replacement. Every row must lack one."""
        if suits_kernels(len(rows) * count * WORK_PER_DRAW, rows):
            check_bounds(rows, len(self.indptr) - 1, "row")
            out = rows.new_empty(len(rows), count)
            line = (
                self.indptr,
                self.seams,
                self.cut,
                self.cut[:0] if self.ends is None else self.ends,
            )
            kernels().draw_absent(
                *map(array, line), self.length, array(rows), _seed(generator), array(out)
            )
            return out
        first, last = self.cut[self.indptr[rows]], self.cut[self.indptr[rows + 1]]
        point = draw_below(self.length - (last - first), count, generator)
        wanted = point + (rows * self.length).unsqueeze(1)
        passed = search_rows(self.indptr, self.seams, rows, wanted)
        point += self.cut.take(passed).sub_(first.unsqueeze(1))
        return point if self.ends is None else torch.searchsorted(self.ends, point, right=True)
