"""Titles and features from a table with one row per item."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.features import sparse, tf_idf
from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.tables import Table, columns, open_table, values
from torchrec_gnn.data.tables.ids import number_ids
from torchrec_gnn.errors import InputError

WORD = re.compile(r"\w[\w'+#-]*")
NUMERIC_SHARE = 0.9  # of the filled cells; the rest, such as "unknown", count as missing

Features = tuple[list[str], Tensor]
"""Names, and a sparse matrix of items × those."""


def with_item_table(dataset: Dataset, settings: LogSettings) -> Dataset:
    """Rows for items that the log lacks are ignored."""
    given = settings.item_id, settings.title, *settings.features
    names = [name for name in given if isinstance(name, str)]
    with open_table(settings.item_table, "title", names, settings.item_sheet) as table:
        positions = _positions(table, settings)
        table.load(positions)
        # A row that the log has no item for is ignored, so no spelling here is in doubt.
        ids = number_ids(table, "item_", settings.trim, [], settings.float_ids)
        content = [column for column in positions if column != "item_"]
        rows = ids.find(dataset.items.ids).tolist()
        table.db.register("used", pd.DataFrame({"position": rows}))
        repeats = f"""SELECT cell FROM item__ids SEMI JOIN used USING (position) WHERE position IN (
            SELECT position FROM rows JOIN item__ids ON item_ = cell GROUP BY position
            HAVING count(DISTINCT row({", ".join(content)})) > 1)"""
        table.refuse_where(f"item_ IN ({repeats})", "item_", "has several rows, and they differ")
        if not (listed := sum(row >= 0 for row in rows)):
            raise InputError(
                f"no item of the log, such as {dataset.items.ids[0]!r}, is in "
                f"{table.label(positions['item_'])} of {table.name}; set dataset.item_id"
            )

        def cells(expression: str) -> list:
            """For each item of the log, None where it has no row."""
            query = f"SELECT position, {expression} FROM rows JOIN item__ids ON item_ = cell"
            found = dict(table.db.execute(query).fetchall())
            return [found.get(row) for row in rows]

        if "title" in positions:
            dataset = replace(
                dataset, titles=[title or "" for title in cells(values.as_title("title"))]
            )
        parts = [
            _encode(
                table.label(position),
                cells(values.text_of(c)),
                cells(values.as_number(table, c, settings.decimal)),
            )
            for c, position in positions.items()
            if c.startswith("feature")
        ]
        note = f"{table.name} lists {listed:,} of the {dataset.num_items:,} items"
        note += f" by {table.label(positions['item_'])}"
        note += (
            f", with titles from {table.label(positions['title'])}" if "title" in positions else ""
        )
    if parts:
        names = [name for part, _ in parts for name in part]
        matrix = torch.cat([matrix for _, matrix in parts], dim=1).coalesce()
        dataset = replace(dataset, item_features=matrix, feature_names=names)
        note += f", with {len(names):,} features"
    return replace(dataset, notes=[*dataset.notes, *table.notes, f"{note}."])


def _positions(table: Table, settings: LogSettings) -> dict[str, int]:
    id_, title = (
        columns.find(table, role, getattr(settings, role)) for role in ("item_id", "title")
    )
    if not table.has_header:
        id_ = id_ or 0
        title = 1 if title is None and id_ == 0 and len(table.columns) > 1 else title
    if id_ is None:
        id_ = columns.require(table, "item_id", None)
    if title is None and not settings.features:
        raise columns.unclear(table, "no column has a usual name for a title", "title")
    features = [columns.named(table, "features", name) for name in settings.features]
    positions = {"item_": id_} | {f"feature{n}": n for n in features}
    return positions if title is None else positions | {"title": title}


def _encode(column: str, texts: list[str | None], numbers: list[float | None]) -> Features:
    """A column of numbers is standardised, and any other becomes its words' TF-IDF."""
    known = np.array([number is not None for number in numbers])
    if known.any() and known.sum() >= NUMERIC_SHARE * sum(map(bool, texts)):
        x = np.array(numbers, dtype=float)[known]
        rows = torch.from_numpy(np.flatnonzero(known))
        scaled = torch.from_numpy((x - x.mean()) / (x.std() or 1)).float()
        return [column], sparse(rows, torch.zeros_like(rows), scaled, (len(texts), 1))
    bags = [Counter(WORD.findall((text or "").casefold())) for text in texts]
    spread = Counter(word for bag in bags for word in bag)
    words = sorted(word for word, count in spread.items() if 1 < count < len(bags))
    if not words:
        raise InputError(
            f"{column} is of no use as a feature: no word is shared by some of the items"
        )
    number = {word: position for position, word in enumerate(words)}
    entries = [
        (row, number[word], count)
        for row, bag in enumerate(bags)
        for word, count in bag.items()
        if word in number
    ]
    rows, cols, counts = torch.tensor(entries).T
    matrix = tf_idf(sparse(rows, cols, counts.float(), (len(bags), len(words))))
    return [f"{column}: {word}" for word in words], matrix
