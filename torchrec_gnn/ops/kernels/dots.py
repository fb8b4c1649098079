"""The two passes of `sampled_scores`. `scales` holds a factor for each row of the table."""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.lanes import add_scaled, dot, prefetch

AHEAD = 20  # samples whose rows are on their way from memory


@kernel(parallel=True)
def inverse_lengths(table: ndarray, floor: float, out: ndarray) -> None:
    for row in prange(len(table)):
        length = np.sqrt(dot(table, row, table, row))
        out[row] = np.float32(0) if length <= floor else np.float32(1) / length


@kernel(parallel=True)
def sampled_dots(
    queries: ndarray, table: ndarray, scales: ndarray, index: ndarray, out: ndarray
) -> None:
    """`scales` is empty for plain inner products."""
    for row in prange(len(index)):
        for sample in range(np.uint64(index.shape[1])):
            if sample + np.uint64(AHEAD) < index.shape[1]:
                prefetch(table, index[row, sample + np.uint64(AHEAD)])
            out[row, sample] = dot(queries, row, table, index[row, sample])
        for sample in range(np.uint64(index.shape[1] if len(scales) else 0)):
            out[row, sample] *= scales[np.uint64(index[row, sample])]


@kernel(parallel=True)
def sampled_dots_backward(
    queries: ndarray,
    table: ndarray,
    scales: ndarray,
    index: ndarray,
    grad: ndarray,
    grad_queries: ndarray,
    grad_table: ndarray,
) -> None:
    """Each thread owns a range of the table, and one of the zeroed `grad_queries`."""
    threads = len(grad_queries)
    for share in prange(threads):
        first, end = len(table) * share // threads, len(table) * (share + 1) // threads
        grad_table[first:end].fill(0)
        own, samples = grad_queries[share], np.empty(index.shape[1] + 1, np.uint64)
        for row in range(np.uint64(len(index))):
            count = np.uint64(0)  # margin losses leave most gradients at zero
            for sample in range(np.uint64(index.shape[1])):
                samples[count], item = sample, index[row, sample]
                count += np.uint64((first <= item) & (item < end) & (grad[row, sample] != 0))
            for turn in range(np.int64(count)):
                if turn + AHEAD < count:
                    upcoming = index[row, samples[turn + AHEAD]]
                    prefetch(table, upcoming)
                    prefetch(grad_table, upcoming)
                item, factor = index[row, samples[turn]], grad[row, samples[turn]]
                if len(scales):
                    factor *= scales[item]
                    along = dot(queries, row, table, item) * scales[item] ** 2
                    add_scaled(grad_table, item, table, item, -factor * along)
                add_scaled(own, row, table, item, factor)
                add_scaled(grad_table, item, queries, row, factor)
