"""The search behind `draw_absent`."""

from numba import njit, prange
from numpy import ndarray


@njit(cache=True, parallel=True)
def skip_present(indptr: ndarray, indices: ndarray, rows: ndarray, ranks: ndarray) -> None:
    """Replaces each rank r by the r-th column that its row lacks."""
    for position in prange(len(rows)):
        present = indices[indptr[rows[position]] : indptr[rows[position] + 1]]
        if len(present) == 0:
            continue
        for sample in range(ranks.shape[1]):
            rank, base, span = ranks[position, sample], 0, len(present)
            while span > 1:  # a binary search without branches to mispredict
                half = span // 2
                base += half * (present[base + half] - (base + half) <= rank)
                span -= half
            ranks[position, sample] = rank + base + (present[base] - base <= rank)
