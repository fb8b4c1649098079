"""The search behind `AbsentColumns`."""

from numba import njit, prange
from numpy import ndarray


@njit(cache=True, parallel=True)
def search_rows(
    indptr: ndarray, keys: ndarray, rows: ndarray, wanted: ndarray, out: ndarray
) -> None:
    """`searchsorted(keys, wanted, right=True)`, looking only among each row's own entries."""
    for position in prange(len(rows)):
        start, end = indptr[rows[position]], indptr[rows[position] + 1]
        for sample in range(wanted.shape[1]):
            key, base, span = wanted[position, sample], start, end - start
            while span > 1:  # a binary search without branches to mispredict
                half = span // 2
                base += half * (keys[base + half] <= key)
                span -= half
            out[position, sample] = base + (span > 0 and keys[base] <= key)
