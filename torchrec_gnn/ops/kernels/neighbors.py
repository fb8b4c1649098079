"""Finds each row's nearest rows in a bipartite graph, with one tally per thread and no matrix.

`forward` leads from rows to columns and `backward` back again; each is (indptr, indices).
"""

import numpy as np
from numba import prange
from numpy import ndarray

from torchrec_gnn.ops.kernels.compiling import kernel
from torchrec_gnn.ops.kernels.draws import random
from torchrec_gnn.ops.kernels.heaps import replace_worst

Side = tuple[ndarray, ndarray]


@kernel(parallel=True)
def tally_shared_columns(
    forward: Side,
    backward: Side,
    weight: ndarray,
    shift: ndarray,
    scores: ndarray,
    found: ndarray,
    threads: int,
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
            _keep_best(tally, touched[:count], (weight, shift, shift[row]), scores[row], found[row])


@kernel(parallel=True)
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
    """A row's walks advance together, a hop at a time, so that their cache misses overlap."""
    weight, shift = np.ones(len(found), np.float32), np.zeros(len(found), np.float32)
    for share in prange(threads):
        tally, touched = np.zeros(len(found), np.int32), np.empty(len(found) + 1, np.int32)
        chances, visits = (
            np.empty((2, num_walks * max_hops)),
            np.empty(num_walks * max_hops, np.int64),
        )
        hops, sizes = np.empty((max_hops, num_walks), np.int64), np.empty(max_hops, np.int64)
        for row in range(share, len(found), threads):
            if forward[0][row] == forward[0][row + 1]:
                continue
            total, count = _plan_walks(row, stop, chances, hops, sizes), 0
            for hop in range(max_hops):
                slots = hops[hop, : sizes[hop]]
                for slot in slots:
                    visits[slot] = _step(
                        forward, visits[slot - 1] if hop else row, chances[0, slot]
                    )
                for slot in slots:
                    visits[slot] = _step(backward, visits[slot], chances[1, slot])
            for here in visits[:total]:
                if here != row:
                    touched[count] = here
                    count += tally[here] == 0
                    tally[here] += 1
            _keep_best(
                tally, touched[:count], (weight, shift, np.float32(0)), scores[row], found[row]
            )


@kernel
def _plan_walks(row: int, stop: float, chances: ndarray, hops: ndarray, sizes: ndarray) -> int:
    """Gives each hop of each walk a slot and two chances. `hops[n]` lists the nth hops' slots."""
    state, slot = np.uint64(row) << np.uint64(32), 0
    sizes.fill(0)
    for _walk in range(hops.shape[1]):
        for hop in range(len(hops)):
            state, chances[0, slot] = random(state)
            state, chances[1, slot] = random(state)
            state, chance = random(state)
            hops[hop, sizes[hop]] = slot
            sizes[hop] += 1
            slot += 1
            if chance < stop:
                break
    return slot


@kernel
def _keep_best(
    tally: ndarray, touched: ndarray, terms: tuple, scores: ndarray, found: ndarray
) -> None:
    """Moves the largest weighted counts into a heap, and clears the tally."""
    weight, shift, own_shift = terms
    for other in touched:
        score = np.float32((tally[other] - own_shift * shift[other]) * weight[other])
        if score > scores[0]:
            replace_worst(scores, found, score, other)
        tally[other] = 0


@kernel(inline="always")
def _step(side: Side, node: int, chance: float) -> int:
    indptr, indices = side
    return indices[indptr[node] + int(chance * (indptr[node + 1] - indptr[node]))]
