"""Single passes over the rows of a table, where PyTorch would make several."""

import numpy as np
from numba import njit, prange, uint32
from numpy import ndarray

from torchrec_gnn.ops.kernels.dots import dot


@njit(cache=True, boundscheck=True)
def look_up(values: ndarray, positions: ndarray) -> ndarray:
    out = np.empty(len(positions), values.dtype)
    for slot in range(len(positions)):
        out[slot] = values[np.uint64(positions[slot])]
    return out


@njit(cache=True, parallel=True)
def add_rows(target: ndarray, rows: ndarray, values: ndarray, threads: int) -> None:
    """Each thread owns a range of the target, so the order of additions is fixed."""
    for share in prange(threads):
        first, end = len(target) * share // threads, len(target) * (share + 1) // threads
        for position in range(np.uint64(len(rows))):
            if first <= rows[position] < end:
                row = np.uint64(rows[position])
                for column in range(np.uint64(target.shape[1])):
                    target[row, column] += values[position, column]


@njit(cache=True, parallel=True)
def unit_rows(x: ndarray, lengths: ndarray, floor: float, out: ndarray, scales: ndarray) -> None:
    for row in prange(len(x)):
        norm = np.sqrt(dot(x, row, x, row))
        scales[row, 0] = scale = np.float32(0) if norm <= floor else lengths[row, 0] / norm
        for column in range(np.uint64(x.shape[1])):
            out[row, column] = x[row, column] * scale


@njit(cache=True, parallel=True)
def unit_rows_backward(
    grad: ndarray, units: ndarray, scales: ndarray, squares: ndarray, out: ndarray
) -> None:
    for row in prange(len(grad)):
        along, scale = dot(grad, row, units, row) / squares[row, 0], scales[row, 0]
        for column in range(np.uint64(grad.shape[1])):
            out[row, column] = (grad[row, column] - along * units[row, column]) * scale


@njit(cache=True, parallel=True)
def drop_out(x: ndarray, p: float, seed: int, out: ndarray) -> None:
    """On flat arrays. The seed enters twice, so that no mask is another one shifted."""
    limit, scale, key = uint32(p * 2**32), np.float32(1 / (1 - p)), uint32(seed)
    for position in prange(len(x)):
        chance = _scrambled(uint32(_scrambled(uint32(uint32(position) + key)) ^ key))
        out[position] = x[position] * (scale if chance >= limit else np.float32(0))


@njit(cache=True, inline="always")
def _scrambled(bits: np.uint32) -> np.uint32:
    """The finaliser of MurmurHash3."""
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))
