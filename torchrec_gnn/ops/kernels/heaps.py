"""Keeps each query's best items in a heap, worst on top, while tiles of scores go by."""

import numpy as np
from numba import njit, prange
from numpy import ndarray

STRETCH = 64


@njit(cache=True, parallel=True)
def push_tile(
    tile: ndarray,
    first_item: int,
    excluded: ndarray,
    next_excluded: ndarray,
    end_excluded: ndarray,
    heap_scores: ndarray,
    heap_items: ndarray,
) -> None:
    """Tiles must come in item order: `next_excluded` advances, and an earlier item wins a tie."""
    size = tile.shape[1]
    for query in prange(len(tile)):
        scores, entry = tile[query], next_excluded[query]
        while entry < end_excluded[query] and excluded[entry] < first_item + size:
            scores[excluded[entry] - first_item] = -np.inf
            entry += 1
        next_excluded[query] = entry
        best, items = heap_scores[query], heap_items[query]
        for start in range(0, size, STRETCH):
            if start + STRETCH <= size and not _any_above(scores, start, best[0]):
                continue
            for column in range(start, min(start + STRETCH, size)):
                if scores[column] > best[0]:
                    replace_worst(best, items, scores[column], first_item + column)


@njit(cache=True)
def _any_above(scores: ndarray, start: int, floor: float) -> bool:
    """Rarely true once the heap has filled. With no early exit, this compiles to SIMD."""
    found = False
    for offset in range(STRETCH):
        found |= scores[np.uint64(start + offset)] > floor
    return found


@njit(cache=True, inline="always")
def replace_worst(scores: ndarray, items: ndarray, score: float, item: int) -> None:
    parent, child = 0, 1
    while child < len(scores):
        if child + 1 < len(scores):
            left, right = scores[child], scores[child + 1]
            child += (right < left) | ((right == left) & (items[child + 1] > items[child]))
        if scores[child] >= score:
            break
        scores[parent], items[parent] = scores[child], items[child]
        parent, child = child, 2 * child + 1
    scores[parent], items[parent] = score, item
