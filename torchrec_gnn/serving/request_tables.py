"""A table of users and items that comes with a request, in the order of its rows."""

import logging
from typing import Any

import torch

from torchrec_gnn.data.tables import Table, columns, open_table
from torchrec_gnn.data.vocabulary import Coded
from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.pairs import Pairs, checked_weights

log = logging.getLogger(__name__)

EXACT_WHOLE_NUMBERS = {"FLOAT": 2**24, "DOUBLE": 2**53}


def read_table(source: Any, with_weights: bool = False) -> Pairs:
    """A table with a single column of ids gives one list."""
    with open_table(source, "user") as table:
        positions = _positions(table, with_weights)
        table.load(positions)
        users = _ids(table, "user_") if "user_" in positions else None
        items, weights = _ids(table, "item_"), None
        if "weight_" in positions:
            number = "try_cast(weight_ AS DOUBLE)"
            table.refuse_where(f"{number} IS NULL", "weight_", "is not a number")
            weights = checked_weights(_column(table, number), items)
        for note in table.notes:
            log.info(note)
    return Pairs(users, items, weights)


def _positions(table: Table, with_weights: bool) -> dict[str, int]:
    names = [name.strip().casefold() for name in table.columns]
    weight = {"weight_": names.index("weight")} if with_weights and "weight" in names else {}
    if len(rest := [n for n in range(len(names)) if n not in weight.values()]) == 1:
        return {"item_": rest[0]} | weight
    try:
        user, item = columns.user_and_item(table, None, None)
    except InputError:  # its advice is about the options of `train`
        raise InputError(
            f"cannot tell the user and the item among the columns of {table.name}, "
            f"{table.columns[:30]}; name them user and item"
        ) from None
    if with_weights and not weight and len(names) > 2:
        table.notes.append(f"{table.name} has no column named weight, so its items count alike.")
    return {"user_": user, "item_": item} | weight


def _ids(table: Table, column: str) -> Coded:
    """Only the distinct ids become Python's strings."""
    text = f"{column}::VARCHAR"
    if limit := EXACT_WHOLE_NUMBERS.get(table.type_of(column)):  # as after a merge of data frames
        is_inexact = f"{column} != floor({column}) OR abs({column}) >= {limit}"
        table.refuse_where(is_inexact, column, "is a float; store the ids as text or whole numbers")
        text = f"{column}::BIGINT::VARCHAR"
    table.refuse_where(f"coalesce({text}, '') = ''", column, "is empty")
    if not table.value("SELECT count(*) FROM rows"):
        return Coded.of([])
    distinct = f"SELECT {text} AS id FROM rows GROUP BY id ORDER BY min(rowid)"
    table.db.execute(f"CREATE TYPE {column}id AS ENUM ({distinct})")
    codes = _column(table, f"enum_code({text}::{column}id)::BIGINT")
    return Coded(table.value(f"SELECT enum_range(NULL::{column}id)"), torch.from_numpy(codes))


def _column(table: Table, expression: str) -> Any:
    return table.db.execute(f"SELECT {expression} AS cells FROM rows").fetchnumpy()["cells"]
