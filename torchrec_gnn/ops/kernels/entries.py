"""Rearranges a compressed sparse matrix, so that a product reads only what counts."""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel

Arrays = tuple[ndarray, ndarray, ndarray]
"""indptr, indices and values."""


@kernel
def select_rows(indptr: ndarray, indices: ndarray, values: ndarray, rows: ndarray) -> Arrays:
    starts = np.zeros(len(rows) + 1, np.int64)
    for position, row in enumerate(rows):
        starts[position + 1] = starts[position] + indptr[row + 1] - indptr[row]
    columns, weights = np.empty(starts[-1], np.int64), np.empty(starts[-1], values.dtype)
    for position, row in enumerate(rows):
        target = np.uint64(starts[position])  # unsigned, so that no index is checked for a sign
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            columns[target], weights[target] = indices[entry], values[entry]
            target += np.uint64(1)
    return starts, columns, weights


@kernel(parallel=True)
def transpose(
    indptr: ndarray, indices: ndarray, values: ndarray, num_columns: int, threads: int
) -> Arrays:
    """A counting sort by column. It is stable, whatever the number of threads."""
    bounds = [(len(indptr) - 1) * share // threads for share in range(threads + 1)]
    cursors = np.empty((threads, num_columns), np.int32)
    for share in prange(threads):
        cursors[share].fill(0)
        for entry in range(np.uint64(indptr[bounds[share]]), np.uint64(indptr[bounds[share + 1]])):
            cursors[share, np.uint64(indices[entry])] += 1
    starts, total = np.empty(num_columns + 1, np.int32), 0
    for column in range(num_columns):
        starts[column] = total
        for share in range(threads):
            cursors[share, column], total = total, total + cursors[share, column]
    starts[-1] = total
    rows, weights = np.empty(total, np.int32), np.empty(total, values.dtype)
    for share in prange(threads):
        for row in range(bounds[share], bounds[share + 1]):
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                place = np.uint64(indices[entry])
                target = np.uint64(cursors[share, place])
                rows[target], weights[target] = row, values[entry]
                cursors[share, place] += 1
    return starts, rows, weights
