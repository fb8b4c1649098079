"""Finds each row's nearest rows in a bipartite graph, with one tally per thread and no matrix.

`forward` leads from rows to columns and `backward` back again; each is (indptr, indices).
"""

import numpy as np
from numba import njit, prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.draws import random
from torchrec_gnn.ops.kernels.heaps import replace_worst

Side = tuple[ndarray, ndarray]


@njit(cache=True, parallel=True)
def tally_shared_columns(
    forward: Side, backward: Side, weight: ndarray, scores: ndarray, found: ndarray, threads: int
) -> None:
    for share in prange(threads):
        tally, touched = np.zeros(len(found), np.int32), np.empty(len(found) + 1, np.int32)
        for row in range(share, len(found), threads):
            count = 0
            for column in forward[1][forward[0][row] : forward[0][row + 1]]:
                for other in backward[1][backward[0][column] : backward[0][column + 1]]:
                    touched[count] = other
                    count += tally[other] == 0
                    tally[other] += 1
            _keep_best(tally, touched[:count], weight, scores[row], found[row])


@njit(cache=True, parallel=True)
def tally_walks(
    forward: Side,
    backward: Side,
    num_walks: int,
    max_hops: int,
    stop: float,
    scores: ndarray,
    found: ndarray,
    threads: int,
) -> None:
    weight = np.ones(len(found), np.float32)
    for share in prange(threads):
        tally, touched = np.zeros(len(found), np.int32), np.empty(len(found) + 1, np.int32)
        for row in range(share, len(found), threads):
            state, count = np.uint64(row) << np.uint64(32), 0
            for _walk in range(num_walks if forward[0][row] < forward[0][row + 1] else 0):
                here = row
                for _hop in range(max_hops):
                    state, column = _step(state, forward, here)
                    state, here = _step(state, backward, column)
                    if here != row:
                        touched[count] = here
                        count += tally[here] == 0
                        tally[here] += 1
                    state, chance = random(state)
                    if chance < stop:
                        break
            _keep_best(tally, touched[:count], weight, scores[row], found[row])


@njit(cache=True)
def _keep_best(
    tally: ndarray, touched: ndarray, weight: ndarray, scores: ndarray, found: ndarray
) -> None:
    """Moves the largest weighted counts into a heap, and clears the tally."""
    for other in touched:
        score = np.float32(tally[other] * weight[other])
        if score > scores[0]:
            replace_worst(scores, found, score, other)
        tally[other] = 0


@njit(cache=True)
def _step(state: np.uint64, side: Side, node: int) -> tuple[np.uint64, int]:
    indptr, indices = side
    state, chance = random(state)
    return state, int(indices[indptr[node] + int(chance * (indptr[node + 1] - indptr[node]))])
