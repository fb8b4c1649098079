"""A split that the user brings, as a table for each part."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.log_rows import read_rows
from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.preparing import prepare
from torchrec_gnn.data.splits import as_keys, distinct
from torchrec_gnn.data.tables import columns
from torchrec_gnn.data.tables.files import is_path
from torchrec_gnn.data.vocabulary import Vocabulary, loosely
from torchrec_gnn.errors import InputError

NAMES = {
    "train": ("train", "training"),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test", "testing"),
}


def tables_in(folder: Path) -> dict[str, Path]:
    """Such as `train.csv` and `test.csv`. It is empty for the papers' lines in `train.txt`."""
    entries = sorted(folder.iterdir())
    found = {
        part: [entry for entry in entries if entry.name.lower().partition(".")[0] in names]
        for part, names in NAMES.items()
    }
    lines = [file for file in found["train"] if file.name.lower() == "train.txt"]
    if not found["train"] or (lines and not _has_further_columns(lines[0])):
        return {}
    for files in found.values():
        if len(files) > 1:
            raise InputError(
                f"{folder} has both {files[0].name} and {files[1].name}; keep one, or name the "
                "tables in dataset.path and dataset.test_path"
            )
    if not found["test"]:
        raise InputError(
            f"{folder} has {found['train'][0].name} but no test table. To have that split, name it "
            "in dataset.path"
        )
    return {part: files[0] for part, files in found.items() if files}


def read_own_split(name: str, source: Any, settings: LogSettings) -> Dataset:
    """Each table is prepared by itself, so nothing about the test bears on training."""
    holdout = settings.holdout if settings.valid_path is None else 0
    whole = {"split": "random", "test": 0, "holdout": holdout}
    settings = settings.model_copy(update=whole)
    rows = read_rows(source, settings)
    has_ratings = "rating" in rows.positions
    train = prepare(name, rows, settings)
    is_filtered = (settings.min_per_user, settings.min_per_item) != (1, 1)
    settings = settings.model_copy(update={"holdout": 0, "min_per_user": 1, "min_per_item": 1})
    parts = {"train": train}
    for part, table in ("valid", settings.valid_path), ("test", settings.test_path):
        if table is not None:
            label = str(table) if is_path(table) else f"the {part} table"
            held_out = read_rows(table, settings, rows)
            has_ratings |= "rating" in held_out.positions
            parts[part] = prepare(label, held_out, settings)
            for side in "users", "items":
                _refuse_respelt(getattr(parts[part], side), getattr(train, side), label, side[:-1])
                if set(getattr(train, side).ids).isdisjoint(own := getattr(parts[part], side).ids):
                    problem = f"no {side[:-1]} of {label}, such as {own[0]!r}, is in {name}"
                    if side == "users":
                        raise InputError(f"{problem}. Are its columns in the same order?")
                    parts[part].notes.append(f"Note that {problem}.")
    if settings.min_rating is not None and not has_ratings:
        raise InputError("none of the tables has the column for min_rating; see dataset.rating")
    kept = [train] if is_filtered else parts.values()  # or the test would undo the filter
    users, items = (
        Vocabulary.collect(id_ for data in kept for id_ in getattr(data, side).ids)
        for side in ("users", "items")
    )
    return _joined(parts, users, items)


def _refuse_respelt(own: Vocabulary, train: Vocabulary, label: str, side: str) -> None:
    """As when just one of the tables has been through a spreadsheet."""
    new, alike = {*own.ids} - {*train.ids}, {loosely(id_): id_ for id_ in train.ids}
    twins = sorted(id_ for id_ in new if loosely(id_) in alike)
    if 2 * len(twins) > len(new):  # a few may be chance
        raise InputError(
            f"{label} has the {side} {twins[0]!r} where the training table has "
            f"{alike[loosely(twins[0])]!r}; spell the ids alike in both"
        )


def _joined(parts: dict[str, Dataset], users: Vocabulary, items: Vocabulary) -> Dataset:
    def moved(data: Dataset, pairs: Tensor) -> Tensor:
        """With -1 for an id that was filtered out."""
        return torch.stack(
            [users.find(data.users.ids)[pairs[0]], items.find(data.items.ids)[pairs[1]]]
        )

    def known(pairs: Tensor) -> Tensor:
        return pairs[:, (pairs >= 0).all(0)]

    train = parts["train"]
    splits = {part: moved(train, getattr(train, part)) for part in ("train", "valid")}
    learnt, notes = moved(train, train.all_pairs), [n for p in parts.values() for n in p.notes]
    for part, data in list(parts.items())[1:]:
        pairs = known(moved(data, data.train))
        splits[part] = distinct(pairs, len(items), without=learnt)
        for count, cause in (
            (data.train.size(1) - pairs.size(1), "whose user or item has too few training pairs"),
            (pairs.size(1) - splits[part].size(1), "that are also in train"),
        ):
            notes += [f"Dropped {count:,} {part} pairs {cause}."] if count else []
    dataset = Dataset(
        train.name,
        users,
        items,
        splits["train"],
        splits["valid"],
        splits["test"],
        valid_is_supplied="valid" in parts,
        is_own_log=True,
        notes=notes,
        counts={key: sum(data.counts[key] for data in parts.values()) for key in train.counts},
    )
    rejected = known(torch.cat([moved(data, data.rejected) for data in parts.values()], dim=1))
    fields: dict[str, Any] = {"rejected": distinct(rejected, len(items), dataset.all_pairs)}
    backwards = list(parts.values())[::-1]  # so that training has the last word
    if train.weights is not None:
        keys, weights = (
            as_keys(dataset.all_pairs, len(items)),
            torch.ones(dataset.all_pairs.size(1)),
        )
        for data in backwards:
            is_known = ((pairs := moved(data, data.all_pairs)) >= 0).all(0)
            own = torch.ones(pairs.size(1)) if data.weights is None else data.weights
            weights[np.searchsorted(keys, as_keys(pairs[:, is_known], len(items)))] = own[is_known]
        fields["weights"] = weights
    if train.titles is not None:
        titled = (zip(data.items.ids, data.titles or [], strict=False) for data in backwards)
        titles = {id_: title for pairs in titled for id_, title in pairs if title}
        fields["titles"] = [titles.get(id_, "") for id_ in items.ids]
    return replace(dataset, **fields)


def _has_further_columns(file: Path) -> bool:
    """Whether it is headed by a user, an item and more, which the papers' format cannot be."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        names = text.readline(1000).translate(str.maketrans(",;|", "   ")).split()
    users, items = (columns.usual(names, role) for role in ("user", "item"))
    further = [name for name in names if not name.strip('"').lower().startswith("item")]
    return bool(users and items) and len(names) > 2 and len(further) > 1
