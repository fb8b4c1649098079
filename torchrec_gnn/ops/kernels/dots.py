"""The forward pass of `sampled_scores`."""

import numpy as np
from numba import njit, prange
from numpy import ndarray


@njit(cache=True, parallel=True, fastmath={"contract", "reassoc"})
def sampled_dots(queries: ndarray, table: ndarray, index: ndarray, out: ndarray) -> None:
    """`out[b, n] = queries[b] · table[index[b, n]]`."""
    for row in prange(len(index)):
        query = queries[row]
        for sample in range(index.shape[1]):
            vector, total = table[index[row, sample]], np.float32(0)
            for column in range(len(query)):
                total += query[column] * vector[column]
            out[row, sample] = total
