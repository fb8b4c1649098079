"""Sparse matrices held as dense tensors, so that they copy and move like any others."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.ops.backend import array, can_read, check_bounds, kernels, suits_kernels
from torchrec_gnn.ops.bags import MAX_TRANSPOSED_ENTRIES, Bags
from torchrec_gnn.ops.rows import take

WORK_PER_SORTED_ENTRY = 64
ENTRIES_PER_SEARCH = 16  # that can be counted in the same time
WORK_PER_SEARCH = 2048  # a search through a large graph at once misses the cache at every step


class Compressed(NamedTuple):
    """Entries sorted by row, then by column."""

    indptr: Tensor
    """Row `r` owns the entries `indptr[r]:indptr[r + 1]`."""
    indices: Tensor
    """The column of each entry."""
    order: Tensor
    """Where each entry stood before sorting."""


class Pattern:
    """Where a matrix has entries. They may come in any order, and a repeated one counts twice.

    Everything derived from a pattern is built on first use, kept, and shared with its transpose.
    """

    def __init__(self, row: Tensor, col: Tensor, shape: tuple[int, int]) -> None:
        self.row, self.col, self.shape = row, col, shape
        self.flipped = self.is_sorted = False
        self._memo: dict[Hashable, Any] = {}

    @staticmethod
    def of_rows(row: Tensor, col: Tensor, shape: tuple[int, int]) -> Pattern:
        """Entries that are in bounds and sorted by row, taken on trust. It serves only products."""
        pattern, dtype = Pattern(row, col, shape), _index_type(len(row), shape)
        pattern.is_sorted = True
        order = torch.arange(len(row), dtype=dtype, device=row.device)
        pattern.memo(
            "compressed", lambda: Compressed(_starts(row, shape[0], dtype), col.to(dtype), order)
        )
        return pattern

    def __len__(self) -> int:
        return self.row.numel()

    def memo[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Builds something that depends on the pattern alone, once.

        It should not refer to the pattern: the cycle would keep a dropped graph in memory.
        """
        key = self.flipped, key
        if key not in self._memo:
            # Tensors made in inference mode could not be used by a later training step.
            with torch.inference_mode(False):
                self._memo[key] = build()
        return self._memo[key]

    @property
    def transposed(self) -> Pattern:
        other = Pattern(self.col, self.row, (self.shape[1], self.shape[0]))
        other.flipped, other._memo = not self.flipped, self._memo
        return other

    @property
    def compressed(self) -> Compressed:
        return self.memo("compressed", self._compress)

    @property
    def row_lengths(self) -> Tensor:
        return self.memo("row_lengths", lambda: self.compressed.indptr.diff().long())

    def entries_of(self, rows: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
        """The entries of these rows, as (position in `rows`, position in `compressed`).

        A `total` spares reading their number. If it is too high, rows share the rest, at -1.
        """
        lengths = self.row_lengths[rows]
        room = lengths
        if total is not None:
            turns = torch.arange(len(rows), device=rows.device)
            room = lengths + (total - lengths.sum() + turns) // len(rows)
        owner = torch.repeat_interleave(room, output_size=total)
        starts = self.compressed.indptr[rows]
        entry = take(starts - (room.cumsum(0) - room), owner)
        entry += torch.arange(len(owner), device=rows.device)
        if total is not None:
            entry.masked_fill_(entry >= take(starts + lengths, owner), -1)
        return owner, entry

    def contains(self, row: Tensor, col: Tensor) -> Tensor:
        """Whether each (row, column) is an entry. The two broadcast; column -1 is never one."""
        wanted = row * self.shape[1] + col
        if not len(self):
            return torch.zeros_like(wanted, dtype=torch.bool)
        keys = self.memo("sorted_keys", lambda: self._keys()[self.compressed.order])
        if wanted.dim() == 2 and row.shape == (len(wanted), 1):
            after = search_rows(self.compressed.indptr, keys, row.squeeze(1), wanted)
        else:
            after = torch.searchsorted(keys, wanted, right=True)
        return (take(keys, after.sub_(1).clamp_(min=0)) == wanted) & (col >= 0)

    def check_bounds(self) -> None:
        check_bounds(self.row, self.shape[0], "node index")
        check_bounds(self.col, self.shape[1], "node index")

    def _keys(self) -> Tensor:
        return self.row.long() * self.shape[1] + self.col

    def _compress(self) -> Compressed:
        other = self._memo.get((not self.flipped, "compressed"))
        dtype = _index_type(len(self), self.shape)
        if (
            other
            and dtype == torch.int32
            and suits_kernels(len(self) * WORK_PER_SORTED_ENTRY, self.row)
        ):
            return Compressed(*Bags(*other).transposed(self.shape[0]))
        keys = self._keys()
        if other is None:  # otherwise it is checked, and a step may be asking
            self.check_bounds()
            if (keys[1:] >= keys[:-1]).all():
                return Pattern.of_rows(self.row, self.col.clone(), self.shape).compressed
        # NumPy's sort is several times faster on small graphs.
        order = torch.from_numpy(array(keys).argsort()) if can_read(keys) else keys.argsort()
        indptr = _starts(take(self.row, order), self.shape[0], dtype)
        return Compressed(indptr, take(self.col, order).to(dtype), order.to(dtype))


def search_rows(indptr: Tensor, keys: Tensor, rows: Tensor, wanted: Tensor) -> Tensor:
    """`searchsorted(keys, wanted, right=True)`, if `wanted[n]` is among the keys of `rows[n]`."""
    if not suits_kernels(wanted.numel() * min(WORK_PER_SEARCH, len(keys) // 128), wanted):
        return torch.searchsorted(keys, wanted, right=True)
    check_bounds(rows, len(indptr) - 1, "row")
    found = wanted.new_empty(wanted.shape)
    kernels().search_rows(*map(array, (indptr, keys, rows, wanted, found)))
    return found


def _index_type(entries: int, shape: tuple[int, int]) -> torch.dtype:
    return torch.int32 if max(entries, *shape) <= MAX_TRANSPOSED_ENTRIES else torch.int64


def _starts(sorted_rows: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    if can_read(sorted_rows) and len(sorted_rows) < ENTRIES_PER_SEARCH * count:
        return F.pad(sorted_rows.bincount(minlength=count).cumsum(0, dtype=dtype), (1, 0))
    rows = torch.arange(count + 1, dtype=sorted_rows.dtype, device=sorted_rows.device)
    return torch.searchsorted(sorted_rows.contiguous(), rows, out_int32=dtype == torch.int32)


class SparseMatrix:
    """A pattern with one weight per entry, in the pattern's own order.

    `sorted_weights` is where the weights are kept once sorted. Matrices with the same pattern and
    weights can share it.
    """

    def __init__(
        self, pattern: Pattern, weight: Tensor, sorted_weights: dict[bool, Tensor] | None = None
    ) -> None:
        self.pattern, self.weight = pattern, weight
        self._sorted = {} if sorted_weights is None else sorted_weights

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def transposed(self) -> SparseMatrix:
        return SparseMatrix(self.pattern.transposed, self.weight, self._sorted)

    @property
    def values(self) -> Tensor:
        """The weights in compressed order, outside autograd."""
        side = self.pattern.flipped
        if side not in self._sorted:
            with torch.inference_mode(False):
                order = self.pattern.compressed.order
                weight, is_sorted = self.weight.detach(), self.pattern.is_sorted
                self._sorted[side] = weight if is_sorted else take(weight, order)
        return self._sorted[side]
