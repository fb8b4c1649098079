"""A table of users and items that comes with a request, in the order of its rows."""

import logging
from typing import Any

import torch

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.tables import Table, columns, open_table, values
from torchrec_gnn.data.vocabulary import Coded
from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.ids import as_known, vocabulary
from torchrec_gnn.serving.pairs import Pairs, checked_weights

log = logging.getLogger(__name__)

EXACT_WHOLE_NUMBERS = {"FLOAT": 2**24, "DOUBLE": 2**53}
MAX_COLUMNS, NEVER_USERS = 30, ("rating", "time", "title", "quantity", "label")


def read_table(
    source: Any, dataset: Dataset, side: str = "item", with_weights: bool = False
) -> Pairs:
    """A table without both a user and an item column gives one list, of this `side`."""
    with open_table(source, "user") as table:
        positions = _positions(table, dataset, side, with_weights)
        table.load(positions)
        is_blank = " AND ".join(f"{values.text_of(column)} IS NULL" for column in positions)
        table.db.execute(f"DELETE FROM rows WHERE {is_blank}")
        users = as_known(_ids(table, "user_"), dataset.users) if "user_" in positions else None
        known = vocabulary(dataset, side if users is None else "item")
        items, weights = as_known(_ids(table, "item_"), known), None
        if "weight_" in positions:
            number = "try_cast(weight_ AS DOUBLE)"
            table.refuse_where(f"{number} IS NULL", "weight_", "is not a number")
            weights = checked_weights(_column(table, number), items)
        for note in table.notes:
            log.info(note)
    return Pairs(users, items, weights)


def _positions(table: Table, dataset: Dataset, side: str, with_weights: bool) -> dict[str, int]:
    """A single list is in `item_`, whatever its side."""
    names = [name.strip().casefold() for name in table.columns]
    weight = {"weight_": names.index("weight")} if with_weights and "weight" in names else {}
    rest = [n for n in range(len(names)) if n not in weight.values()]
    found = {role: columns.candidates(table, role) for role in ("user", "item")}
    if len(rest) == 1:
        positions = {"item_": rest[0]}
    elif not table.has_header:
        positions = {"user_": 0, "item_": 1}
    elif [*map(len, found.values())] == [1, 1]:
        positions = {f"{role}_": own[0] for role, own in found.items()}
    elif len(found[side]) == sum(map(len, found.values())) == 1:
        positions = {"item_": found[side][0]}
        if side == "item":
            _refuse_unnamed_users(table, dataset, [n for n in rest if n not in found[side]])
    else:
        raise InputError(
            f"cannot tell the user and the item among the columns of {table.name}, "
            f"{table.columns[:MAX_COLUMNS]}; name them user and item"
        )
    if with_weights and not weight and len(names) > len(positions):
        table.notes.append(f"{table.name} has no column named weight, so its items count alike.")
    return positions | weight


def _refuse_unnamed_users(table: Table, dataset: Dataset, others: list[int]) -> None:
    """Each user's own items must not become one list for everyone."""
    for position in others[:MAX_COLUMNS]:
        name = table.columns[position]
        if name and not any(columns.usual([name], role) for role in NEVER_USERS):
            table.load({"other_": position})
            cells = table.value("SELECT list(DISTINCT other_::VARCHAR) FROM rows") or []
            ids = as_known(Coded.of(filter(None, cells)), dataset.users).distinct
            if 2 * (dataset.users.find(ids) >= 0).sum() > len(ids):
                raise InputError(
                    f"{table.name}: the column {name!r} could hold users. Name it user or drop it"
                )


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
