"""Sets of (user, item) pairs, held as [2, pairs] positions, sorted and distinct.

A split gives each pair its part. It takes the sorted pairs' `degree` per user, and so does not
depend on the order of a file's rows.
"""

import math
from typing import Literal

import numpy as np
import torch
from numpy import ndarray
from numpy.random import Generator
from torch import Tensor

from torchrec_gnn.errors import InputError

Split = Literal["auto", "random", "last", "time"]
Ties = Literal["chance", "order"]

TRAIN, VALID, TEST = range(3)
PAIRS_PER_RUN = 2**15  # work is done on runs of pairs that stay in the CPU's cache


def distinct(pairs: Tensor, num_items: int, without: Tensor | None = None) -> Tensor:
    """The pairs sorted, each once, less any that are in `without`."""
    keys = np.sort(as_keys(pairs, num_items))
    keys = keys[first_of_each(keys)]
    if without is not None:
        others = np.sort(as_keys(without, num_items))
        keys = keys[np.append(others, -1)[np.searchsorted(others, keys)] != keys]
    return as_pairs(keys, num_items)


def held_out(degree: ndarray, share: float, rng: Generator) -> ndarray:
    """Marks a random `share` of each user's `degree` pairs, but never their last."""
    quota, starts, users = _quota(degree, share), np.cumsum(degree) - degree, np.flatnonzero(degree)
    held = np.empty(degree.sum(), dtype=bool)
    for run in np.split(users, np.flatnonzero(np.diff(starts[users] // PAIRS_PER_RUN)) + 1):
        if len(run):
            lots = run.repeat(degree[run]) + rng.random(degree[run].sum()) / 2
            first_kept = np.sort(lots)[starts[run] - starts[run[0]] + quota[run]]
            held[starts[run[0]] :][: len(lots)] = lots < first_kept.repeat(degree[run])
    return held


def _quota(degree: ndarray, share: float) -> ndarray:
    # Rounding the running total holds the share overall even if most users have very few pairs.
    owed = np.ceil(np.cumsum(np.where(degree > 1, degree, 0)) * share - 1e-9)
    return np.minimum(np.diff(owed, prepend=0), np.maximum(degree - 1, 0)).astype(np.int64)


def split_at_random(degree: ndarray, test: float, holdout: float, rng: Generator) -> ndarray:
    """The share `test` of each user's pairs, and then `holdout` of the rest."""
    rest = ~held_out(degree, test, rng)
    part = np.full(len(rest), TEST, dtype=np.int8)
    part[rest] = held_out(degree - _quota(degree, test), holdout, rng)
    return part


def split_off_last(degree: ndarray, times: ndarray, rng: Generator) -> tuple[ndarray, ndarray]:
    """Each user's last pair is tested and the one before held out, but their first is trained on.

    Also returns the time at which each pair's part ends for its user. Chance settles equal times.
    """
    users, shuffled = np.arange(len(degree)).repeat(degree), rng.permutation(len(times))
    order = shuffled[np.lexsort((times[shuffled], users[shuffled]))]
    last = np.cumsum(degree) - 1
    part, starts = np.full(len(users), TRAIN, dtype=np.int8), np.full((3, len(degree)), np.inf)
    for back, which in enumerate((TEST, VALID)):
        has = degree > back + 1
        chosen = order[last[has] - back]
        part[chosen], starts[:which, has] = which, times[chosen]
    return part, starts[part, users]


def split_by_time(times: ndarray, test: float, holdout: float) -> tuple[ndarray, ndarray]:
    """The latest share `test` of all pairs, and before it `holdout` of the rest.

    Also returns the time at which each of the three parts ends. Equal times stay together.
    """
    ordered = np.sort(times)

    def before(row: int, side: Literal["left", "right"] = "left") -> int:
        """How many are earlier than this one, or with "right" not later."""
        return int(np.searchsorted(ordered, ordered[min(row, len(times) - 1)], side))

    second = before(0, "right")
    if (third := before(second, "right")) == len(times):
        different = 1 + (second < len(times))
        raise InputError(f"a split by time needs three different times, and there are {different}")
    count, ends = len(times), [np.inf]
    for share, first in (test, third), (holdout, second):
        if share:
            wanted = count * (1 - share)
            row = math.ceil(wanted) - 1
            near = np.clip([before(row), before(row, "right")], first, before(count - 1))
            count = near[np.abs(near - wanted).argmin()]
        ends.insert(0, ordered[count] if share else ends[0])
    part = (times >= ends[0]).view(np.int8) + (times >= ends[1])
    return part, np.array(ends)


def as_keys(pairs: Tensor, num_items: int) -> ndarray:
    """One number per pair, which sorts as the pairs do."""
    return (pairs[0].long() * num_items + pairs[1]).numpy()


def as_pairs(keys: ndarray, num_items: int, where: ndarray | None = None) -> Tensor:
    """The inverse of `as_keys`, for all keys or for those marked."""
    count = len(keys) if where is None else np.count_nonzero(where)
    pairs, done = torch.empty(2, int(count), dtype=torch.long), 0
    for start in range(0, len(keys), PAIRS_PER_RUN):
        run = slice(start, start + PAIRS_PER_RUN)
        own = keys[run] if where is None else keys[run].compress(where[run])
        users, items = pairs.numpy()[:, done : done + len(own)]
        np.floor_divide(own, num_items, out=users)  # several times faster than `divmod`
        np.subtract(own, users * num_items, out=items)
        done += len(own)
    return pairs


def sorted_with_order(keys: ndarray) -> tuple[ndarray, ndarray]:
    """`np.sort` and a stable `np.argsort`. Where a key's position fits beside it, one sort does."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    packed = keys << bits
    for start in range(0, len(keys), PAIRS_PER_RUN):
        run = packed[start : start + PAIRS_PER_RUN]
        run |= np.arange(start, start + len(run))
    packed.sort()
    return packed >> bits, np.bitwise_and(packed, (1 << bits) - 1, out=packed)


def first_of_each(keys: ndarray) -> ndarray:
    """Marks the first of each run of equal keys. `np.unique` hashes, which is many times slower."""
    is_first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    return is_first
