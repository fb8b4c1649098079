"""Exact top K on the CPU, where 8-bit products rule out nearly all items at a sixth of the cost."""

import functools

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from torchrec_gnn.ops.backend import array, kernels
from torchrec_gnn.ops.sparse import Pattern

# Queries × items. A tile stays in the CPU's cache between the product and the search.
TILE = (1024, 1024)
MIN_INT8_WIDTH, MIN_INT8_ITEMS, MIN_INT8_QUERIES = 16, 2048, 256
MAX_SCORED_SHARE = 0.05  # above it, the scores lie too close together for 8 bits to part them
MAX_STEP = 1e25  # beyond it, a bound could overflow
ROUNDING = 0.02  # in steps; covers float32's own error
EXACT = np.ones(1, np.float32), np.zeros(1, np.float32)  # one query's unit and margin


@functools.cache
def has_fast_int8() -> bool:
    """Without VNNI, PyTorch's 8-bit product is slow or, if oneDNN is held back, saturates."""
    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        return False
    largest = torch.full((64, 64), 127, dtype=torch.int8)
    return bool((_product(largest, largest.T) == 64 * 127**2).all())


class Search:
    """Finite float32 items, prepared for queries whose columns have sizes `like` those given."""

    def __init__(self, items: Tensor, like: Tensor, num_queries: float = np.inf) -> None:
        if like.shape[1:] != items.shape[1:]:
            raise ValueError(f"queries of shape {like.shape} do not fit items of {items.shape}")
        self.items, self.table, self.kernels = items.detach(), array(items), kernels()
        self.ones = np.ones(len(items), np.float32)
        self.in_8_bits = bool(
            items.size(1) >= MIN_INT8_WIDTH
            and len(items) >= MIN_INT8_ITEMS
            and num_queries >= MIN_INT8_QUERIES
            and torch.backends.mkldnn.enabled
            and has_fast_int8()
        )
        if self.in_8_bits:
            # A query's largest column sets its step, so the columns are evened out first.
            sizes = array(like.abs().mean(0))
            sizes = np.maximum(sizes, max(sizes.max() * 1e-6, 1e-12))
            self.evening = 1 / sizes
            codes, self.steps, lengths, errors = self.kernels.quantize(self.table, sizes)
            self.codes = torch.from_numpy(codes)
            self.error, self.length = errors.max() + ROUNDING, (lengths + errors).max()
            self.in_8_bits = bool(self.steps.max() < MAX_STEP)

    def __call__(
        self, queries: ndarray, k: int, excluded: Pattern, rows: ndarray
    ) -> tuple[ndarray, ndarray]:
        """The scores and indices of `top_k`."""
        indptr, indices = excluded.memo("arrays", lambda: [*map(array, excluded.compressed[:2])])
        cursors, ends = indptr[rows], indptr[1:][rows]
        shape = len(queries), min(k, len(self.table))
        scores, found = np.empty(shape, np.float32), np.empty(shape, np.int64)
        scores.fill(-np.inf)
        found.fill(-1)
        if len(queries) == 1:
            if self.in_8_bits:
                left, right, bounds, scales = self._estimator(queries, True)
                tile = _product(left, right.T).numpy()
            else:  # NumPy's calls cost a fraction of PyTorch's
                tile, bounds, scales = queries @ self.table.T, EXACT, self.ones
            own, items = (queries, *bounds, cursors, ends), (self.table, scales, indices)
            self.kernels.search_alone(tile, own, items, (scores, found))
            return scores, found
        in_8_bits, push_tile = self.in_8_bits, kernels().push_tile
        buffer = torch.empty(min(len(queries), TILE[0]) * TILE[1])
        for start in range(0, len(queries), TILE[0]):
            span, taken = slice(start, start + TILE[0]), 0
            left, right, bounds, scales = self._estimator(queries[span], in_8_bits)
            own, items = (
                (queries[span], *bounds, cursors[span], ends[span]),
                (self.table, scales, indices),
            )
            space = buffer.view(torch.int32) if in_8_bits else buffer
            for number, part in enumerate(right.split(TILE[1])):
                out = space[: len(left) * len(part)].view(len(left), -1)
                tile = _product(left, part.T, out).numpy()
                taken += push_tile(tile, number * TILE[1], own, items, (scores[span], found[span]))
            filling = shape[1] * (1 + np.log(len(right) / shape[1]))  # what any search must score
            in_8_bits &= taken / len(left) < 2 * filling + MAX_SCORED_SHARE * len(right)
        self.kernels.sort_heaps(scores, found)
        return scores, found

    def _estimator(
        self, queries: ndarray, in_8_bits: bool
    ) -> tuple[Tensor, Tensor, tuple[ndarray, ndarray], ndarray]:
        """The estimates' two factors, the queries' units and margins, and the items' scales."""
        if not in_8_bits:
            units = np.ones(len(queries), np.float32)
            return torch.from_numpy(queries), self.items, (units, units - 1), self.ones
        codes, steps, lengths, errors = self.kernels.quantize(queries, self.evening)
        margins = lengths * self.error + errors * self.length  # by Cauchy-Schwarz
        return torch.from_numpy(codes), self.codes, (steps, margins), self.steps


def _product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    return (torch._int_mm if left.dtype == torch.int8 else torch.mm)(left, right, out=out)
