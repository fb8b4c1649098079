"""Chance, and the searches behind `AbsentColumns` and `Pattern.contains`."""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel


@kernel(parallel=True)
def search_rows(
    indptr: ndarray, keys: ndarray, rows: ndarray, wanted: ndarray, out: ndarray
) -> None:
    """`searchsorted(keys, wanted, right=True)`, looking only among each row's own entries."""
    for position in prange(len(rows)):
        start, end = indptr[rows[position]], indptr[rows[position] + 1]
        for sample in range(wanted.shape[1]):
            out[position, sample] = _after(keys, start, end, wanted[position, sample])


@kernel(parallel=True)
def draw_absent(
    indptr: ndarray,
    seams: ndarray,
    cut: ndarray,
    ends: ndarray,
    length: int,
    rows: ndarray,
    seed: int,
    out: ndarray,
) -> None:
    """`AbsentColumns.draw` in one pass. `ends` is empty if the columns have no weights."""
    for position in prange(len(rows)):
        row, state = rows[position], np.uint64(seed) + (np.uint64(position) << np.uint64(32))
        start, end = indptr[row], indptr[row + 1]
        left, offset = length - (cut[end] - cut[start]), row * length
        for sample in range(out.shape[1]):
            state, chance = random(state)
            point = np.int64(chance * left)
            point += cut[_after(seams, start, end, point + offset)] - cut[start]
            out[position, sample] = _after(ends, 0, len(ends), point) if len(ends) else point


@kernel(parallel=True)
def draw_uniform(size: int, seed: int, out: ndarray) -> None:
    for position in prange(len(out)):
        state = np.uint64(seed) + (np.uint64(position) << np.uint64(32))
        for sample in range(np.uint64(out.shape[1])):
            state, chance = random(state)
            out[position, sample] = np.int64(chance * size)


@kernel(inline="always")
def _after(keys: ndarray, start: int, end: int, key: int) -> np.uint64:
    """A binary search without branches to mispredict."""
    base, span = np.uint64(start), np.uint64(end - start)
    while span > 1:
        half = span >> np.uint64(1)
        base += half * np.uint64(keys[base + half] <= key)
        span -= half
    return base + np.uint64(span > 0 and keys[base] <= key)


@kernel
def random(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64. Saved models depend on these walks, so no library's generator may change them."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
