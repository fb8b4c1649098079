"""A linear layer on two inputs side by side, with its activation, a cached block at a time."""

import numpy as np
from numba import njit, prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.tiles import COLUMNS, ROWS, add_tile

BLOCK = 64


@njit(cache=True, parallel=True)
def linear_forward(
    left: ndarray,
    right: ndarray,
    weight: ndarray,
    bias: ndarray,
    slope: float,
    out: ndarray,
    threads: int,
) -> None:
    outputs, inputs = weight.shape
    transposed = _padded(inputs, outputs)
    _copy(weight.T, 0, inputs, transposed, 0)
    for share in prange(threads):
        x, y = _padded(BLOCK, inputs), _padded(BLOCK, outputs)
        for start in _blocks(len(out), share, threads):
            count = _pack(left, right, start, x)
            for row in range(np.uint64(count)):
                for column in range(np.uint64(outputs)):
                    y[row, column] = bias[column]
            _add_product(y, x, transposed, count, outputs, inputs)
            block = out[start:]
            for row in range(np.uint64(count)):
                for column in range(np.uint64(outputs)):
                    value = y[row, column]
                    block[row, column] = value * np.float32(slope) if value < 0 else value


@njit(cache=True, parallel=True)
def linear_backward(
    left: ndarray,
    right: ndarray,
    weight: ndarray,
    slope: float,
    out: ndarray,
    grad: ndarray,
    grad_left: ndarray,
    grad_right: ndarray,
    grad_weights: ndarray,
) -> None:
    """`grad_weights` is [threads, inputs + 1, outputs]: each thread's share, the bias's last."""
    (outputs, inputs), threads = weight.shape, len(grad_weights)
    padded = _padded(outputs, inputs)
    _copy(weight, 0, outputs, padded, 0)
    for share in prange(threads):
        x, grad_x, g = _padded(BLOCK, inputs), _padded(BLOCK, inputs), _padded(BLOCK, outputs)
        total, grad_bias = _padded(inputs, outputs), np.zeros(outputs, np.float32)
        for start in _blocks(len(out), share, threads):
            count, signs, given = _pack(left, right, start, x), out[start:], grad[start:]
            for row in range(np.uint64(count)):
                for column in range(np.uint64(outputs)):
                    factor = np.float32(1) if signs[row, column] > 0 else np.float32(slope)
                    g[row, column] = value = given[row, column] * factor
                    grad_bias[column] += value
            _add_product(total, x.T, g, inputs, outputs, count)
            grad_x.fill(0)
            _add_product(grad_x, g, padded, count, inputs, outputs)
            _unpack(grad_x, 0, count, grad_left[start:])
            _unpack(grad_x, left.shape[1], count, grad_right[start:])
        _unpack(total, 0, inputs, grad_weights[share])
        _unpack(grad_bias.reshape(1, -1), 0, 1, grad_weights[share, inputs:])


@njit(cache=True)
def _add_product(
    out: ndarray, left: ndarray, right: ndarray, rows: int, columns: int, depth: int
) -> None:
    for column in range(0, columns, COLUMNS):
        for row in range(0, rows, ROWS):
            add_tile(out, left, right, row, column, depth)


@njit(cache=True)
def _padded(rows: int, columns: int) -> ndarray:
    """Zeros in whole tiles, on cache lines. A spare line per row keeps the rows from colliding."""
    shape = rows + -rows % ROWS, columns + -columns % COLUMNS + 16
    space = np.zeros(shape[0] * shape[1] + 16, np.float32)
    start = -np.int64(space.ctypes.data // 4) % 16
    return space[start : start + shape[0] * shape[1]].reshape(shape)


@njit(cache=True)
def _blocks(count: int, share: int, threads: int) -> range:
    blocks = (count + BLOCK - 1) // BLOCK
    return range(blocks * share // threads * BLOCK, blocks * (share + 1) // threads * BLOCK, BLOCK)


@njit(cache=True)
def _pack(left: ndarray, right: ndarray, start: int, x: ndarray) -> int:
    count = min(BLOCK, len(left) - start)
    _copy(left, start, count, x, 0)
    _copy(right, start, count, x, left.shape[1])
    return count


@njit(cache=True)
def _copy(source: ndarray, start: int, count: int, target: ndarray, offset: int) -> None:
    for row in range(np.uint64(count)):
        for column in range(np.uint64(source.shape[1])):
            target[row, np.uint64(offset) + column] = source[np.uint64(start) + row, column]


@njit(cache=True)
def _unpack(source: ndarray, offset: int, count: int, target: ndarray) -> None:
    for row in range(np.uint64(count)):
        for column in range(np.uint64(target.shape[1])):
            target[row, column] = source[row, np.uint64(offset) + column]
