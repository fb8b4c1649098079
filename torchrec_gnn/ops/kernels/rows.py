"""Single passes over the rows of a table, where PyTorch would make several."""

import numpy as np
from numba import prange, uint32
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.lanes import dot


@kernel(parallel=True)
def look_up(values: ndarray, positions: ndarray, out: ndarray) -> int:
    """Returns how many positions were out of bounds."""
    outside = 0
    for slot in prange(len(positions)):
        position = positions[slot]
        if 0 <= position < len(values):
            out[slot] = values[position]
        else:
            outside += 1
    return outside


@kernel(parallel=True)
def add_rows(target: ndarray, rows: ndarray, values: ndarray, threads: int) -> None:
    """Each thread owns a range of the target, so the order of additions is fixed."""
    for share in prange(threads):
        first, end = len(target) * share // threads, len(target) * (share + 1) // threads
        for position in range(np.uint64(len(rows))):
            if first <= rows[position] < end:
                row = np.uint64(rows[position])
                for column in range(np.uint64(target.shape[1])):
                    target[row, column] += values[position, column]


@kernel(parallel=True)
def unit_rows(x: ndarray, lengths: ndarray, floor: float, out: ndarray, scales: ndarray) -> None:
    for row in prange(len(x)):
        norm = np.sqrt(dot(x, row, x, row))
        scales[row, 0] = scale = np.float32(0) if norm <= floor else lengths[row, 0] / norm
        for column in range(np.uint64(x.shape[1])):
            out[row, column] = x[row, column] * scale


@kernel(parallel=True)
def unit_rows_backward(
    grad: ndarray, units: ndarray, scales: ndarray, squares: ndarray, out: ndarray
) -> None:
    for row in prange(len(grad)):
        along, scale = dot(grad, row, units, row) / squares[row, 0], scales[row, 0]
        for column in range(np.uint64(grad.shape[1])):
            out[row, column] = (grad[row, column] - along * units[row, column]) * scale


@kernel(parallel=True, fastmath={"contract", "reassoc"})
def add_decay(grad: ndarray, weight: ndarray, decay: float, sums: ndarray) -> None:
    """On flat arrays. Each row of `sums` gets a stretch's |weight|² and |grad|²."""
    for stretch in prange(len(sums)):
        first, end = len(grad) * stretch // len(sums), len(grad) * (stretch + 1) // len(sums)
        weights = grads = np.float32(0)
        for position in range(np.uint64(first), np.uint64(end)):
            grad[position] = value = grad[position] + np.float32(decay) * weight[position]
            weights, grads = weights + weight[position] ** 2, grads + value**2
        sums[stretch, 0], sums[stretch, 1] = weights, grads


@kernel(parallel=True)
def drop_out(x: ndarray, p: float, seed: int, out: ndarray) -> None:
    """On flat arrays."""
    limit, scale, key = uint32(p * 2**32), np.float32(1 / (1 - p)), uint32(seed)
    for position in prange(len(x)):
        is_kept = _chance(uint32(position), key) >= limit
        out[position] = x[position] * (scale if is_kept else np.float32(0))


@kernel(parallel=True)
def drop_out_rows(x: ndarray, ids: ndarray, p: float, seed: int, out: ndarray) -> None:
    limit, scale, key = uint32(p * 2**32), np.float32(1 / (1 - p)), uint32(seed)
    width = np.uint64(x.shape[1])
    for row in prange(len(x)):
        start = uint32(np.uint64(ids[row]) * width)
        for column in range(width):
            is_kept = _chance(uint32(start + uint32(column)), key) >= limit
            out[row, column] = x[row, column] * (scale if is_kept else np.float32(0))


@kernel(parallel=True)
def add_noise(x: ndarray, length: float, seed: int, out: ndarray) -> None:
    width, key = np.uint64(x.shape[1]), uint32(seed)
    for row in prange(len(x)):
        start = uint32(np.uint64(row) * width)
        for column in range(width):  # from 1 to 2²⁴, so that the length is never zero
            out[row, column] = np.int32(_chance(uint32(start + uint32(column)), key) >> uint32(8))
            out[row, column] += np.float32(1)
        scale = np.float32(length) / np.sqrt(dot(out, row, out, row))
        for column in range(width):
            value, step = x[row, column], out[row, column] * scale
            up, down = step if value > 0 else np.float32(0), step if value < 0 else np.float32(0)
            out[row, column] = value + (up - down)


@kernel(inline="always")
def _chance(position: np.uint32, key: np.uint32) -> np.uint32:
    """The key enters twice, so that no key's numbers are another one's shifted."""
    return _scrambled(uint32(_scrambled(uint32(position + key)) ^ key))


@kernel(inline="always")
def _scrambled(bits: np.uint32) -> np.uint32:
    """The finaliser of MurmurHash3."""
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))
