"""Which split a log gets, and what each pair then knows of its rows."""

import math
from typing import Any

import numpy as np
import torch
from numpy import ndarray

from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.splits import (
    TEST,
    TRAIN,
    VALID,
    as_pairs,
    split_at_random,
    split_by_time,
    split_off_last,
)
from torchrec_gnn.errors import InputError

# A split by time is the default if this many users, or this share, return in each later period.
MIN_RETURNING, MIN_RETURNING_SHARE = 10, 0.1
MIN_TRAINING = 1 / 3  # of the share that was asked for
SECONDS = 6e8, 2e9  # 1989 to 2033, which tells them from 202401051200 and its like


def split(
    keys: ndarray,
    shape: tuple[int, int],
    is_first: ndarray,
    columns: dict[str, ndarray],
    settings: LogSettings,
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Dataset` that depend on the split, and notes on it.

    Args:
        keys: The sorted, distinct pairs.
        is_first: Marks each pair's first row in `columns`, whose rows are sorted by pair.
    """
    degree = np.diff(np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1]))
    rng = np.random.default_rng(settings.seed)
    kind, notes, fields = "random", [], {}
    if "time" in columns:
        kind, clock = "last" if settings.split == "last" else "time", columns["time"]
        times = first_seen = _earliest(clock, is_first)
        if settings.ties == "order":
            clock = np.lexsort((columns["row"], clock)).argsort()
            first_seen = _earliest(clock, is_first)
    if kind == "last":
        part, ends = split_off_last(degree, first_seen, rng)
    elif kind == "time":
        try:
            part, ends = split_by_time(first_seen, settings.test, settings.holdout)
            if settings.split == "auto":
                _check_usable(degree, part, (1 - settings.test) * (1 - settings.holdout))
            notes.append(_periods(times, part))
        except InputError as error:
            if settings.split == "time" or settings.ties == "order":
                raise InputError(f"{error}. Set dataset.split to last or random") from None
            kind = "random"
            notes.append(f"The split is random, so the figures may be optimistic: {error}.")
    if kind == "random":
        part = split_at_random(degree, settings.test, settings.holdout, rng)
    else:
        fields["times"] = torch.from_numpy(times.astype(np.float64, copy=False))

    def added_up(weights: ndarray) -> torch.Tensor:
        totals = np.add.reduceat(weights, starts)
        return torch.from_numpy(np.log1p(totals) if settings.log_weights else totals).float()

    if "weight" in columns:
        starts = np.flatnonzero(is_first)
        fields["weights"] = added_up(columns["weight"])
        if kind != "random":  # a repeat in a later period would tell of the future
            pair = is_first.cumsum() - 1
            ends = ends[part] if kind == "time" else ends
            is_in_period = (clock < ends[pair]) | (clock == first_seen[pair])
            fields["final_weights"] = fields["weights"]
            weights = columns["weight"] * is_in_period
            if weights.min() < 0:  # all may have been returned by then, and bought again later
                is_spent = np.add.reduceat(weights, starts) <= 1e-20
                first = np.maximum(columns["weight"], 0) * (clock == first_seen[pair])
                weights = np.where(is_spent[pair], first, weights)
            fields["weights"] = added_up(weights)
    for name, which in ("train", TRAIN), ("valid", VALID), ("test", TEST):
        fields[name] = as_pairs(keys, shape[1], part == which)
    return fields | {"split": kind}, notes


def _earliest(clock: ndarray, is_first: ndarray) -> ndarray:
    """Each pair's. Most have one row, which makes `np.minimum.reduceat` slow."""
    earliest, repeats = clock[is_first], np.flatnonzero(~is_first)
    np.minimum.at(earliest, repeats - np.arange(1, len(repeats) + 1), clock[repeats])
    return earliest


def _check_usable(degree: ndarray, part: ndarray, training_share: float) -> None:
    if (share := np.count_nonzero(part == TRAIN) / len(part)) < MIN_TRAINING * training_share:
        raise InputError(
            f"so many times are equal that {share:.0%} of the pairs would be trained on"
        )
    has = np.bitwise_or.reduceat(1 << part, np.cumsum(degree) - degree)
    needed = min(MIN_RETURNING, math.ceil(MIN_RETURNING_SHARE * len(degree)))
    for name, which in ("hold-out", VALID), ("test", TEST):
        is_there = (has >> which) & 1
        if is_there.any() and (count := np.count_nonzero(is_there & (has >> TRAIN))) < needed:
            raise InputError(
                f"under a split by time, {count} users of the training period would return in the "
                f"{name}, and it takes {needed}"
            )


def _periods(times: ndarray, part: ndarray) -> str:
    starts = {
        name: times.min(where=is_in, initial=np.inf)
        for name, which in (("training", TRAIN), ("hold-out", VALID), ("test", TEST))
        if (is_in := part == which).any()
    }
    ticks = ticks_per_second(max(starts.values()))

    def shown(time: float) -> str:
        if ticks is None:
            return f"{time:.15g}"
        return (
            str(np.datetime64(int(time / ticks / 60), "m")).replace("T", " ").removesuffix(" 00:00")
        )

    periods = ", ".join(f"{name} from {shown(time)}" for name, time in starts.items())
    return f"Split by time: {periods} to {shown(times.max())}."


def ticks_per_second(time: float) -> float | None:
    """If it is a Unix time of our years, in seconds or a finer unit."""
    return next((n for n in (1, 1e3, 1e6, 1e9) if SECONDS[0] <= time / n < SECONDS[1]), None)
