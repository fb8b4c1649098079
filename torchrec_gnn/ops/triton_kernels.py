"""Triton kernels for a CSR matrix on a GPU: SpMM, the same with the transpose, and SDDMM.

Each is a gradient of the others. None reads a size back, so a CUDA graph can capture them. An
index that is out of bounds gives NaN, and touches no memory.
"""

# A kernel's arguments are Triton's own pointers and scalars, and it reads their annotations.
# mypy: allow-untyped-defs, allow-incomplete-defs

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchrec_gnn.ops.bags import Bags

MAX_SEGMENT = 128  # entries; a hub in one piece would still be running when all else is done
MAX_COLUMNS = 128


class Tile(NamedTuple):
    """How many numbers a program loads at once, and with how many warps."""

    size: int
    warps: int

    def options(self, width: int) -> dict[str, int]:
        columns = min(MAX_COLUMNS, max(8, triton.next_power_of_2(width)))
        return {"ENTRIES": self.size // columns, "COLUMNS": columns, "num_warps": self.warps}


SEGMENT_TILE, ROW_TILE, SCATTER_TILE = Tile(1024, 1), Tile(4096, 4), Tile(2048, 4)


class Segments(NamedTuple):
    """A matrix's rows, with the long ones cut into several segments, which come first."""

    rows: Tensor
    starts: Tensor
    ends: Tensor
    long_rows: Tensor
    num_cut: int

    @staticmethod
    def of(indptr: Tensor) -> Segments:
        lengths, order = indptr.diff().sort(descending=True, stable=True)
        counts = ((lengths + MAX_SEGMENT - 1) // MAX_SEGMENT).clamp(min=1)
        rows = order.repeat_interleave(counts)
        firsts = (counts.cumsum(0) - counts).repeat_interleave(counts)
        starts = indptr[rows] + (torch.arange(len(rows), device=rows.device) - firsts) * MAX_SEGMENT
        ends = torch.minimum(starts + MAX_SEGMENT, indptr[rows + 1])
        rows, starts, ends = (part.to(indptr.dtype) for part in (rows, starts, ends))
        return Segments(rows, starts, ends, order[counts > 1], int(counts[counts > 1].sum()))


def spmm(matrix: Bags, x: Tensor, rows: Tensor | None = None) -> Tensor:
    """`matrix[rows] @ x`."""
    indptr, width = matrix.indptr, x.size(1)
    out = x.new_empty(len(indptr) - 1 if rows is None else len(rows), width)
    given = indptr, indptr[1:], *matrix[1:], x, out, rows, None, len(indptr) - 1, len(x), 0
    _launch(_spmm, len(out), ROW_TILE, width, *given)
    return out


def spmm_in_segments(matrix: Bags, x: Tensor, segments: Segments) -> Tensor:
    """`matrix @ x`, as fast with hubs as without."""
    rows, starts, ends, long_rows, num_cut = segments
    out = x.new_empty(len(matrix.indptr) - 1, x.size(1)).index_fill_(0, long_rows, 0)
    given = starts, ends, *matrix[1:], x, out, None, rows, len(rows), len(x), num_cut
    _launch(_spmm, len(rows), SEGMENT_TILE, x.size(1), *given)
    return out


def transposed_spmm(matrix: Bags, x: Tensor, size: int, rows: Tensor | None = None) -> Tensor:
    """`matrix[rows].T @ x`, which has `size` rows, with no need to sort the entries by column."""
    out, num_rows = x.new_zeros(size, x.size(1)), len(matrix.indptr) - 1
    _launch(_scatter, len(x), SCATTER_TILE, x.size(1), *matrix, x, out, rows, num_rows, size)
    return out


def sddmm(indptr: Tensor, indices: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`left[row] · right[column]` for each entry."""
    out, given = left.new_empty(indices.shape), (indptr, indices, left, right)
    _launch(_sddmm, len(left), ROW_TILE, left.size(1), *given, out, len(right), whole_rows=True)
    return out


def _launch(
    kernel: triton.JITFunction,
    programs: int,
    tile: Tile,
    width: int,
    *given: Tensor | int | None,
    whole_rows: bool = False,
) -> None:
    options = tile.options(width)
    grid = programs, 1 if whole_rows else triton.cdiv(width, options["COLUMNS"])
    arguments = [part.detach().contiguous() if torch.is_tensor(part) else part for part in given]
    if all(grid):
        with torch.cuda.device_of(arguments[0]):  # Triton launches on the current device
            kernel[grid](*arguments, width, **options, enable_fp_fusion=True)  # or it warns


@triton.jit(do_not_specialize=["num_rows", "size", "num_cut"])
def _spmm(
    starts, ends, indices, values, x, out, rows, targets, num_rows, size, num_cut, width,
    ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    program = tl.program_id(0)
    start, end, exists = _span(starts, ends, rows, num_rows)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ENTRIES, COLUMNS), tl.float32)
    for first in range(start, end, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)[:, None]
        places, is_there = _places(indices, entries, end, size, columns, width)
        sums += tl.load(values + entries, entries < end, 0.0) * tl.load(x + places, is_there, 0.0)
    total = tl.where(exists, tl.sum(sums, 0), float("nan"))
    target = program if targets is None else tl.load(targets + program)
    result = out + target.to(tl.int64) * width + columns
    if program < num_cut:
        tl.atomic_add(result, total, columns < width, sem="relaxed")
    else:
        tl.store(result, total, columns < width)


@triton.jit(do_not_specialize=["num_rows", "size"])
def _scatter(
    indptr, indices, values, x, out, rows, num_rows, size, width,
    ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    start, end, _ = _span(indptr, indptr + 1, rows, num_rows)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    own = tl.load(x + tl.program_id(0).to(tl.int64) * width + columns, columns < width, 0.0)
    for first in range(start, end, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)[:, None]
        places, is_there = _places(indices, entries, end, size, columns, width)
        weights = tl.load(values + entries, entries < end, 0.0)
        # Under a margin, most negatives have no gradient.
        tl.atomic_add(out + places, weights * own[None, :], is_there & (weights != 0), "relaxed")


@triton.jit(do_not_specialize=["size"])
def _sddmm(
    indptr, indices, left, right, out, size, width,
    ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0)
    end = tl.load(indptr + row + 1)
    for first in range(tl.load(indptr + row), end, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)[:, None]
        sums = tl.zeros((ENTRIES, COLUMNS), tl.float32)
        for offset in range(0, width, COLUMNS):
            columns = offset + tl.arange(0, COLUMNS)
            places, is_there = _places(indices, entries, end, size, columns, width)
            own = tl.load(left + row.to(tl.int64) * width + columns, columns < width, 0.0)
            other = tl.load(right + places, is_there, float("nan"))
            sums += tl.where(columns[None, :] < width, own[None, :] * other, 0.0)
        tl.store(out + entries, tl.sum(sums, 1, keep_dims=True), entries < end)


@triton.jit
def _span(starts, ends, rows, num_rows):
    """The entries of this program's row, and whether there is such a row."""
    row = tl.program_id(0) if rows is None else tl.load(rows + tl.program_id(0))
    exists = (row >= 0) & (row < num_rows)
    return tl.load(starts + row, exists, 0), tl.load(ends + row, exists, 0), exists


@triton.jit
def _places(indices, entries, end, size, columns, width):
    """[entries, columns] offsets into the dense matrix that the entries index, and their mask."""
    index = tl.load(indices + entries, entries < end, -1)
    is_there = (index >= 0) & (index < size) & (columns[None, :] < width)
    return index.to(tl.int64) * width + columns[None, :], is_there
