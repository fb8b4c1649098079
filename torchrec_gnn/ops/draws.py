"""Uniform draws of the columns that a row has, or lacks."""

import torch
from torch import Generator, Tensor

from torchrec_gnn.ops.backend import array, kernels, suits_kernels
from torchrec_gnn.ops.sparse import Pattern

WORK_PER_SEARCH = 2048  # a search through all rows at once misses the cache at every step


def draw_present(pattern: Pattern, rows: Tensor, generator: Generator) -> Tensor:
    """One column per row, uniform among that row's entries. Every row must have one."""
    indptr, indices, _ = pattern.compressed
    rank = _draw_below(pattern.row_lengths[rows], 1, generator).squeeze(1)
    return indices[indptr[rows] + rank].long()


def draw_absent(pattern: Pattern, rows: Tensor, count: int, generator: Generator) -> Tensor:
    """`count` columns per row, uniform among those it lacks. Every row must lack one.

    Nothing is redrawn, so a nearly full row costs no more than an empty one: the r-th absent column
    is r plus the number of entries that have at most r absent columns before them. That holds for
    patterns without repeated entries.
    """
    rank = _draw_below(pattern.shape[1] - pattern.row_lengths[rows], count, generator)
    indptr, indices, _ = pattern.compressed
    if suits_kernels(rank.numel() * WORK_PER_SEARCH, rank):
        kernels().skip_present(array(indptr), array(indices), array(rows), array(rank))
        return rank
    gaps = pattern.memo("absent_before", lambda: _absent_before(pattern))
    rows = rows.unsqueeze(1)
    passed = torch.searchsorted(gaps, rows * pattern.shape[1] + rank, right=True)
    return rank + passed - indptr[rows]


def _draw_below(limits: Tensor, count: int, generator: Generator) -> Tensor:
    # float32 has too few values to reach every column of a large catalogue evenly.
    shape = (len(limits), count)
    uniform = torch.rand(shape, dtype=torch.float64, device=limits.device, generator=generator)
    return uniform.mul_(limits.unsqueeze(1)).long()


def _absent_before(pattern: Pattern) -> Tensor:
    """For each entry, the absent columns before it, offset by row so that all rows sort as one."""
    indptr, indices, _ = pattern.compressed
    row = torch.repeat_interleave(pattern.row_lengths)
    present_before = torch.arange(len(row), device=row.device) - indptr[row]
    return row * pattern.shape[1] + indices - present_before
