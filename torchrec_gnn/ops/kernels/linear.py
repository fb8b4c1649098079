"""A linear layer on two inputs side by side, with its activation, a cached block at a time."""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.tiles import COLUMNS, ROWS, multiply_tile

BLOCK = 64


@kernel(parallel=True)
def linear_forward(
    left: ndarray,
    right: ndarray,
    weight: ndarray,
    bias: ndarray,
    slope: float,
    out: ndarray,
    threads: int,
) -> None:
    outputs, split = len(weight), left.shape[1]
    for share in prange(threads):
        transposed, biases = _padded_copy(weight.T), _padded_copy(bias.reshape(1, -1))[:1]
        half = _padded(BLOCK, outputs)
        for start in _blocks(len(out), share, threads):
            end, added = start + BLOCK, biases
            if right.size:
                _multiply(half, biases, right[start:end], transposed[split:], outputs, 1.0)
                added = half
            _multiply(out[start:end], added, left[start:end], transposed, outputs, slope)


@kernel(parallel=True)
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
    (outputs, inputs), threads, split = weight.shape, len(grad_weights), left.shape[1]
    for share in prange(threads):
        to_left, to_right = _padded_copy(weight[:, :split]), _padded_copy(weight[:, split:])
        zeros, g, grad_bias = _padded(1, inputs)[:1], _padded(BLOCK, outputs), _padded(1, outputs)
        for_left, for_right = _padded(split, outputs), _padded(inputs - split, outputs)
        for start in _blocks(len(out), share, threads):
            end = start + BLOCK
            signs, given = out[start:end], grad[start:end]
            for row in range(np.uint64(len(given))):
                for column in range(np.uint64(outputs)):
                    factor = np.float32(1) if signs[row, column] > 0 else np.float32(slope)
                    g[row, column] = value = given[row, column] * factor
                    grad_bias[0, column] += value
            own = g[: len(given), :outputs]
            _multiply(grad_left[start:end], zeros, own, to_left, split, 1.0)
            _multiply(grad_right[start:end], zeros, own, to_right, inputs - split, 1.0)
            _multiply(for_left, for_left, left[start:end].T, g, outputs, 1.0)
            _multiply(for_right, for_right, right[start:end].T, g, outputs, 1.0)
        _copy(for_left, grad_weights[share, :split])
        _copy(for_right, grad_weights[share, split:inputs])
        _copy(grad_bias, grad_weights[share, inputs:])


@kernel
def _multiply(
    out: ndarray, added: ndarray, left: ndarray, right: ndarray, columns: int, slope: float
) -> None:
    for row in range(0, len(left), ROWS):
        for column in range(0, columns, COLUMNS):
            multiply_tile(out, added, left, right, row, column, np.float32(slope))


@kernel
def _padded(rows: int, columns: int) -> ndarray:
    """Zeros in whole tiles, on cache lines. A spare line per row keeps the rows from colliding."""
    shape = rows + -rows % ROWS, columns + -columns % COLUMNS + 16
    space = np.zeros(shape[0] * shape[1] + 16, np.float32)
    start = -np.int64(space.ctypes.data // 4) % 16
    return space[start : start + shape[0] * shape[1]].reshape(shape)


@kernel
def _padded_copy(source: ndarray) -> ndarray:
    target = _padded(*source.shape)
    _copy(source, target)
    return target


@kernel
def _copy(source: ndarray, target: ndarray) -> None:
    """As much as both have."""
    for row in range(np.uint64(min(len(source), len(target)))):
        for column in range(np.uint64(min(source.shape[1], target.shape[1]))):
            target[row, column] = source[row, column]


@kernel
def _blocks(count: int, share: int, threads: int) -> range:
    blocks = (count + BLOCK - 1) // BLOCK
    return range(blocks * share // threads * BLOCK, blocks * (share + 1) // threads * BLOCK, BLOCK)
