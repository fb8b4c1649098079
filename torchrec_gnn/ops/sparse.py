"""Sparse matrices held as dense tensors, so that they copy and move like any others."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import check_bounds, suits_kernels
from torchrec_gnn.ops.bags import MAX_TRANSPOSED_ENTRIES, Bags

T = TypeVar("T")

WORK_PER_SORTED_ENTRY = 64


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
        self.flipped = False
        self._memo: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return self.row.numel()

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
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

    def entries_of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The entries of these rows, as (position in `rows`, position in `compressed`)."""
        lengths = self.row_lengths[rows]
        owner = torch.repeat_interleave(lengths)
        shift = self.compressed.indptr[rows] - (lengths.cumsum(0) - lengths)
        return owner, torch.arange(len(owner), device=owner.device) + shift[owner]

    def contains(self, row: Tensor, col: Tensor) -> Tensor:
        """Whether each (row, column) is an entry. The two broadcast; column -1 is never one."""
        wanted = row * self.shape[1] + col
        if not len(self):
            return torch.zeros_like(wanted, dtype=torch.bool)
        keys = self.memo("sorted_keys", lambda: self._keys()[self.compressed.order])
        found = keys[torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)]
        return (found == wanted) & (col >= 0)

    def check_bounds(self) -> None:
        check_bounds(self.row, self.shape[0], "node index")
        check_bounds(self.col, self.shape[1], "node index")

    def _keys(self) -> Tensor:
        return self.row.long() * self.shape[1] + self.col

    def _compress(self) -> Compressed:
        other = self._memo.get((not self.flipped, "compressed"))
        small = max(len(self), *self.shape) <= MAX_TRANSPOSED_ENTRIES
        if other and small and suits_kernels(len(self) * WORK_PER_SORTED_ENTRY, self.row):
            return Compressed(*Bags(*other).transposed(self.shape[0]))
        self.check_bounds()
        dtype, keys = torch.int32 if small else torch.int64, self._keys()
        indptr = self.row.new_zeros(self.shape[0] + 1, dtype=dtype)
        indptr[1:] = torch.bincount(self.row, minlength=self.shape[0]).cumsum(0)
        if (keys[1:] >= keys[:-1]).all():
            order = torch.arange(len(self), dtype=dtype, device=keys.device)
            return Compressed(indptr, self.col.to(dtype, copy=True), order)
        order = keys.argsort(stable=True)
        return Compressed(indptr, self.col.to(dtype)[order], order.to(dtype))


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
                self._sorted[side] = self.weight.detach().index_select(0, order)
        return self._sorted[side]
