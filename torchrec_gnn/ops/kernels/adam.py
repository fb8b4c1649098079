"""Adam on some rows of a table."""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.lanes import prefetch

AHEAD = 6  # rows, since each is a cache miss in three tables


@kernel(parallel=True, fastmath={"contract", "reassoc", "afn", "arcp"}, error_model="numpy")
def adam_rows(
    table: ndarray,
    means: ndarray,
    squares: ndarray,
    rows: ndarray,
    grads: ndarray,
    constants: ndarray,
) -> None:
    """`constants` is β₁, β₂, ε, the step size and the factor of the root, in float32."""
    first, second, epsilon, size, factor = constants[:5]
    one, width = np.float32(1), np.uint64(table.shape[1])
    for slot in prange(len(rows)):
        later = rows[min(slot + AHEAD, len(rows) - 1)]
        prefetch(table, later)
        prefetch(means, later)
        prefetch(squares, later)
        row, is_touched = np.uint64(rows[slot]), False
        for column in range(width):
            is_touched |= grads[slot, column] != 0
        if is_touched:
            for column in range(width):
                grad = grads[slot, column]
                means[row, column] = mean = first * means[row, column] + (one - first) * grad
                square = second * squares[row, column] + (one - second) * grad * grad
                squares[row, column] = square
                table[row, column] -= size * mean / (np.sqrt(square) * factor + epsilon)
