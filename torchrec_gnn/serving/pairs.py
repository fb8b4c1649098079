"""Lists of items, for everyone or per user, from the forms in which callers have them."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.vocabulary import Coded, Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.ids import is_one, listed, vocabulary

MIN_WEIGHT, MAX_WEIGHT = 1e-6, 1e12  # whose squares float32 can still add up


class Pairs(NamedTuple):
    """Users and items in step. Without `users`, it is one list."""

    users: Coded | None
    items: Coded
    weights: Tensor | None = None
    """0 where none was given."""
    for_all: Sequence[str] = ()
    """Further items, which stand in every user's list."""


def as_pairs(name: str, given: Any, dataset: Dataset, side: str = "item") -> Pairs:
    """From ids, a dict of them by user, a data frame or a `Path`. A history may have weights."""
    if isinstance(given, Pairs):
        return given
    if is_table(given):
        from torchrec_gnn.serving.request_files import read_lists

        return read_lists(given, side, dataset, with_weights=name == "history")
    if not isinstance(given, Mapping):
        _refuse_lookalikes(name, given, vocabulary(dataset, side))
        return Pairs(None, Coded.of(listed(name, given)))
    if any(map(_is_number, given.values())):
        return Pairs(None, Coded.of(listed(name, given)), _weights(name, given))
    lists = [listed(name, own) for own in given.values()]
    names, lengths = Coded.of(map(str, given)), torch.tensor([*map(len, lists)], dtype=torch.long)
    users = Coded(names.distinct, names.codes.repeat_interleave(lengths))
    items = Coded.of(id_ for own in lists for id_ in own)
    if not any(isinstance(own, Mapping) for own in given.values()):
        return Pairs(users, items)
    weights = [
        _weights(name, own) if isinstance(own, Mapping) else torch.zeros(len(ids))
        for own, ids in zip(given.values(), lists, strict=True)
    ]
    return Pairs(users, items, torch.cat(weights))


def one_list(name: str, given: Any, side: str, dataset: Dataset) -> list[str]:
    pairs = as_pairs(name, given, dataset, side)
    if pairs.users is not None:
        raise InputError(f"here {name} should be one list of {side}s, and not a list for each user")
    return [*pairs.items.distinct, *pairs.for_all]


def pairs_to_score(user: Any, item: Any, dataset: Dataset) -> tuple[Coded, Coded]:
    """See `Recommender.score`."""
    if item is None and (isinstance(user, str) or is_table(user)):
        from torchrec_gnn.serving.request_tables import read_table

        user = read_table(user, dataset)
    if item is None and isinstance(user, Mapping | Pairs):
        pairs = as_pairs("the pairs", user, dataset)
        if pairs.users is None:
            raise InputError("the pairs need a user and an item, in columns of those names")
        return pairs.users, pairs.items
    if item is None:
        rows = [user] if is_one(user) else user.tolist() if hasattr(user, "tolist") else list(user)
        if not all(isinstance(row, tuple | list) and len(row) == 2 for row in rows):
            raise InputError("pass users and items, or (user, item) pairs, a dict or a table")
        user, item = [row[0] for row in rows], [row[1] for row in rows]
    users, items = Coded.of(listed("user", user)), Coded.of(listed("item", item))
    if is_one(user) or is_one(item):
        codes = torch.broadcast_tensors(users.codes, items.codes)
        return users._replace(codes=codes[0]), items._replace(codes=codes[1])
    if len(users.codes) != len(items.codes):
        raise InputError(
            f"{len(users.codes):,} users and {len(items.codes):,} items do not make pairs; pass "
            "as many of each, or a single id for one of them"
        )
    return users, items


def is_table(given: Any) -> bool:
    return hasattr(given, "columns") or isinstance(given, os.PathLike)


def checked_weights(given: Any, items: Coded) -> Tensor:
    weights = np.asarray(given, dtype=float)
    if len(wrong := np.flatnonzero(~((weights >= MIN_WEIGHT) & (weights <= MAX_WEIGHT)))):
        item = items.distinct[int(items.codes[wrong[0]])]
        raise InputError(
            f"the weight of item {item!r} is {weights[wrong[0]]:g}, and should be a number from "
            f"{MIN_WEIGHT:g} to {MAX_WEIGHT:g}"
        )
    return torch.tensor(weights, dtype=torch.get_default_dtype())


def _refuse_lookalikes(name: str, given: Any, known: Vocabulary) -> None:
    if isinstance(given, str) and given.endswith((".csv", ".txt")) and known.find([given]) < 0:
        raise InputError(f"{name}={given!r} would be an id; for a file, pass a pathlib.Path")
    index = given.index if hasattr(given, "iloc") and given.dtype.kind in "iuf" else None
    # As `value_counts` gives it, and unlike a column of filtered rows.
    is_labelled = index is not None and len(index) and (index.name or index.dtype.kind == "O")
    if is_labelled and (known.find([*map(str, given.index)]) >= 0).any():
        raise InputError(
            f"{name} is a Series whose index holds ids too. Pass .to_dict() for weights by item, "
            "or .tolist() for its values"
        )


def _weights(name: str, given: Mapping) -> Tensor:
    if name != "history":
        raise InputError(f"{name} can have no weights; in a dict, give each user a list of items")
    if not all(map(_is_number, given.values())):
        raise InputError(
            "history should be a dict of weights by item, or a dict of histories by user, and "
            "not a mix of the two"
        )
    return checked_weights([*given.values()], Coded.of(map(str, given)))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (
        getattr(value, "ndim", 1) == 0 and not isinstance(value, str)
    )
