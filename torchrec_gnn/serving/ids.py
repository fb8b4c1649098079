"""Ids as callers give them, and their positions in a run."""

import logging
import re
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np
from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.vocabulary import Coded, Vocabulary, as_text, loosely
from torchrec_gnn.errors import InputError

log = logging.getLogger(__name__)

Id = str | int
Ids = Id | Iterable[Id]
UnknownUsers = Literal["error", "skip", "popular"]

SKIP_UNKNOWN = "In a list, --skip-unknown (skip_unknown=True) ignores such {}s"
ADVICE = {
    "user": "Serve a new user from a history, or pass --unknown-users (unknown_users=) with skip "
    "or popular",
    "item": f"It is not in the log, or was filtered out. {SKIP_UNKNOWN.format('item')}",
}


def is_one(ids: Any) -> bool:
    return isinstance(ids, str) or not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0


def listed(name: str, ids: Any) -> list[str]:
    if type(ids) is str:
        return [ids]
    if hasattr(ids, "columns"):  # whose names would pass for ids
        raise InputError(f"{name} should be ids, such as one column of this table")
    return as_text(name, [ids.item() if hasattr(ids, "item") else ids] if is_one(ids) else ids)


def vocabulary(dataset: Dataset, side: str) -> Vocabulary:
    return dataset.users if side == "user" else dataset.items


def as_known(ids: Coded, known: Vocabulary) -> Coded:
    """A file's ids, less any padding, quotes or `.0` that alone makes one unknown."""
    spelt = list(ids.distinct)
    for place in (known.find(spelt) < 0).nonzero().squeeze(1).tolist():
        bare = spelt[place].strip(" \t\xa0\u202f,;").strip('"').replace('""', '"').strip()
        if re.fullmatch(r"-?\d+\.0+", bare):
            bare = bare.partition(".")[0]
        if bare != spelt[place] and known.find([bare]) >= 0:
            spelt[place] = bare
    merged = Coded.of(spelt)
    return Coded(merged.distinct, merged.codes[ids.codes])


def positions(known: Vocabulary, side: str, ids: list[str], advice: str | None = None) -> Tensor:
    try:
        return known.positions(ids)
    except InputError:
        raise unknown(known, side, ids[int(known.find(ids).argmin())], advice) from None


def in_list(known: Vocabulary, side: str, ids: list[str], skip_unknown: bool) -> Tensor:
    """As `positions`, but a skipped id is counted in the log, and gets -1."""
    if not skip_unknown:
        return positions(known, side, ids, SKIP_UNKNOWN.format(side) if side == "user" else None)
    found = known.find(ids)
    if skipped := strangers(ids, found):
        log.info(f"Skipped {counted(skipped, side)}.")
    return found


def strangers(ids: list[str], found: Tensor) -> list[str]:
    """The distinct ids that are at -1."""
    return list(dict.fromkeys(ids[n] for n in (found < 0).nonzero().squeeze(1).tolist()))


def counted(ids: list[str], side: str) -> str:
    if len(ids) == 1:
        return f"1 unknown {side}, {ids[0]!r}"
    return f"{len(ids):,} unknown {side}s, such as {ids[0]!r}"


def unknown(known: Vocabulary, side: str, id_: str, advice: str | None = None) -> InputError:
    alike = next((other for other in known.ids if loosely(other) == loosely(id_)), None)
    hint = f"its ids look like {known.ids[0]!r}. {advice or ADVICE[side]}"
    hint = hint if alike is None else f"it has {alike!r}"
    return InputError(f"the run has no {side} {id_!r}; {hint}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name}={value!r}: should be a whole number, {least} or more")


def check_unknown_users(value: Any) -> None:
    if value != "error" and value not in get_args(UnknownUsers):
        raise InputError(f"unknown_users={value!r}: should be 'error', 'skip' or 'popular'")
