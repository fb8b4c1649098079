"""The forward pass of `sampled_scores`."""

import numpy as np
from numba import njit, prange
from numpy import ndarray


@njit(cache=True, fastmath={"contract", "reassoc"})
def dot(left: ndarray, left_row: int, right: ndarray, right_row: int) -> np.float32:
    total, one, other = np.float32(0), np.uint64(left_row), np.uint64(right_row)
    for column in range(np.uint64(left.shape[1])):
        total += left[one, column] * right[other, column]
    return total


@njit(cache=True, parallel=True)
def sampled_dots(queries: ndarray, table: ndarray, index: ndarray, out: ndarray) -> None:
    """`out[b, n] = queries[b] · table[index[b, n]]`."""
    for row in prange(len(index)):
        for sample in range(index.shape[1]):
            out[row, sample] = dot(queries, row, table, index[row, sample])
