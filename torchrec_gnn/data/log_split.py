"""Which split a log gets, and what each pair then knows of its rows."""

import math
from datetime import UTC, datetime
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
USUAL_SECONDS = 1e8, 1e10  # since 1970; other numbers are shown as they are
TICKS_PER_SECOND = 1, 1e3, 1e6, 1e9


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
                _check_returning(degree, part)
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


def _check_returning(degree: ndarray, part: ndarray) -> None:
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
    shown = [
        f"{name} from {_moment(times.min(where=is_in, initial=np.inf))}"
        for name, which in (("training", TRAIN), ("hold-out", VALID), ("test", TEST))
        if (is_in := part == which).any()
    ]
    return f"Split by time: {', '.join(shown)} to {_moment(times.max())}."


def _moment(time: float) -> str:
    for ticks in TICKS_PER_SECOND:
        if USUAL_SECONDS[0] <= time / ticks < USUAL_SECONDS[1]:
            date = datetime.fromtimestamp(time / ticks, UTC)
            return f"{date:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{time:.15g}"
