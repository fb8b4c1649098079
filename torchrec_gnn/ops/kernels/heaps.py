"""Keeps each query's best items in a heap, worst on top, while tiles of estimates go by.

An estimate `e` of query q and item i promises `score <= units[q] * scales[i] * (e + margins[q])`.
Only where that bound could enter the heap is the score itself computed.
"""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.lanes import dot

STRETCH = 64


@kernel
def quantize(vectors: ndarray, columns: ndarray) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """`vectors * columns` in 8 bits, each row's step, and in steps its length and its error's."""
    codes = np.empty(vectors.shape, np.int8)
    steps, lengths, errors = np.empty((3, len(vectors)), np.float32)
    for row in range(len(vectors)):
        peak = length = error = 0.0
        for column in range(len(columns)):
            peak = max(peak, abs(vectors[row, column] * columns[column]))
        steps[row] = max(peak / 127, 1e-18)
        for column in range(len(columns)):
            exact = vectors[row, column] * columns[column] / steps[row]
            codes[row, column] = code = np.rint(exact)
            length, error = length + exact**2, error + (exact - code) ** 2
        lengths[row], errors[row] = np.sqrt(length), np.sqrt(error)
    return codes, steps, lengths, errors


@kernel(parallel=True)
def push_tile(tile: ndarray, first_item: int, queries: tuple, items: tuple, heaps: tuple) -> int:
    """Tiles must come in item order. Returns how many scores it took."""
    vectors, units, margins, cursors, ends = queries
    table, scales, excluded = items
    scores, found = heaps
    taken = np.empty(len(tile), np.int64)  # Numba cannot compile a `+=` of an inlined call
    for query in prange(len(tile)):
        own = vectors, units, margins, cursors, ends
        catalogue = table, scales, excluded
        taken[query] = push_row(tile, query, first_item, own, catalogue, (scores, found))
    return int(taken.sum())


@kernel(inline="always")
def push_row(
    tile: ndarray, query: int, first_item: int, queries: tuple, items: tuple, heaps: tuple
) -> int:
    """An earlier item wins a tie. `cursors[query]` walks along the query's `excluded` items."""
    vectors, units, margins, cursors, ends = queries
    table, scales, excluded = items
    estimates, best, found = tile[query], heaps[0][query], heaps[1][query]
    scales, margin, entry, taken = scales[first_item:], margins[query], cursors[query], 0
    floor = best[0] / units[query]
    for start in range(0, len(estimates), STRETCH):
        stop = min(start + STRETCH, len(estimates))
        if stop - start == STRETCH and not _any_above(estimates, scales, margin, start, floor):
            continue
        for column in range(np.uint64(start), np.uint64(stop)):
            if (np.float32(estimates[column]) + margin) * scales[column] > floor:
                item = first_item + np.int64(column)
                while entry < ends[query] and excluded[entry] < item:
                    entry += 1
                if entry == ends[query] or excluded[entry] != item:
                    score, taken = dot(vectors, query, table, item), taken + 1
                    if score > best[0]:
                        replace_worst(best, found, score, item)
                        floor = best[0] / units[query]
    cursors[query] = entry
    return taken


@kernel
def search_alone(tile: ndarray, queries: tuple, items: tuple, heaps: tuple) -> None:
    """One query against all items, without the cost of waking threads."""
    push_row(tile, 0, 0, queries, items, heaps)
    _sort_heap(heaps[0][0], heaps[1][0])


@kernel(parallel=True)
def sort_heaps(scores: ndarray, found: ndarray) -> None:
    for query in prange(len(scores)):
        _sort_heap(scores[query], found[query])


@kernel
def _sort_heap(scores: ndarray, items: ndarray) -> None:
    """Best first."""
    for last in range(len(scores) - 1, 0, -1):
        score, item = scores[last], items[last]
        scores[last], items[last] = scores[0], items[0]
        replace_worst(scores[:last], items, score, item, is_latest=False)


@kernel(inline="always")
def _any_above(
    estimates: ndarray, scales: ndarray, margin: float, start: int, floor: float
) -> bool:
    """Rarely true once the heap has filled. With no early exit, this compiles to SIMD."""
    found = False
    for offset in range(STRETCH):
        column = np.uint64(start + offset)
        found |= (np.float32(estimates[column]) + margin) * scales[column] > floor
    return found


@kernel(inline="always")
def replace_worst(
    scores: ndarray, items: ndarray, score: float, item: int, is_latest: bool = True
) -> None:
    """The latest item loses any tie; otherwise the higher one does."""
    parent, child = 0, 1
    while child < len(scores):
        if child + 1 < len(scores):
            left, right = scores[child], scores[child + 1]
            child += (right < left) | ((right == left) & (items[child + 1] > items[child]))
        if scores[child] > score or (scores[child] == score and (is_latest or items[child] < item)):
            break
        scores[parent], items[parent] = scores[child], items[child]
        parent, child = child, 2 * child + 1
    scores[parent], items[parent] = score, item
