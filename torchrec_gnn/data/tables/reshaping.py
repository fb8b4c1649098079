"""Tables that hold many pairs in a row, as tables with one."""

from collections.abc import Mapping

import pandas as pd

from torchrec_gnn.data.tables import columns, values
from torchrec_gnn.data.tables.columns import Column
from torchrec_gnn.data.tables.json_lines import json_as_text
from torchrec_gnn.data.tables.memory import FrameTable
from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.database import set_variable
from torchrec_gnn.errors import InputError


class LongTable(Table):
    """Made of the `rows` of another table, with an expression for each column's name."""

    def __init__(self, origin: Table, expressions: list[tuple[str, str]], kept: str = "true"):
        cells = ", ".join(f"{value} AS c{n}" for n, (_, value) in enumerate(expressions))
        query = f"FROM (SELECT {cells}, rowid AS origin FROM rows) WHERE {kept}"
        origin.db.execute(f"CREATE TABLE long AS {query}")
        super().__init__(origin.db, origin.name, "long", [name for name, _ in expressions])
        self.origin, self.notes = origin, origin.notes

    def load(self, positions: Mapping[str, int]) -> None:
        super().load(positions)
        if self.type_of(next(iter(positions))) == "JSON":
            json_as_text(self, list(positions))

    def place(self, row: int) -> str:
        return self.origin.place(self.value("SELECT origin FROM long WHERE rowid = ?", row))


def unnested(table: Table, user: Column | None, item: Column | None) -> Table:
    """A row for each element, if the users or the items come as a list of ids or of objects."""
    if not (lists := table.lists()):
        return table
    given = {"item": item, "user": user}
    found = {role: columns.matches(table, role, name) for role, name in given.items()}
    if all(some and not set(some) & set(lists) for some in found.values()):
        return table
    table.load({f"c{n}": n for n in range(len(table.columns))})
    kinds = {n: table.type_of(f"c{n}") for n in lists}
    arrays = {
        n: f"try_cast(c{n} AS JSON)" if kinds[n] == "VARCHAR" else f"to_json(c{n})" for n in lists
    }
    # A single id among the lists counts as a list of one.
    elements = {
        n: f"if(json_type({array}) = 'ARRAY', ({array})::JSON[], [to_json(c{n})])"
        for n, array in arrays.items()
    }
    fields = {n: _fields(table, elements[n]) for n in lists}
    chosen = [(n, role) for role in given for n in found[role] if n in lists] or [
        (n, role)
        for role, name in given.items()
        for n in lists
        if not found[role]
        and (name in fields[n] or columns.usual(fields[n], role) or len(table.columns) == 2)
    ]
    if not chosen or len({role for _, role in chosen}) < len(chosen):
        return table
    main, role = chosen[0]
    expressions, keys = [], fields[main]
    set_variable(
        table.db, "fields", ["/" + k.replace("~", "~0").replace("/", "~1") for k in keys] or [""]
    )
    for n, name in enumerate(table.columns):
        # Lists of ratings or times may run beside it.
        differs = n in lists and f"len({elements[n]}) != len({elements[main]})"
        if n == main and keys:
            id_ = columns.usual(keys, role) or [m for m, key in enumerate(keys) if key == "id"]
            for m, key in enumerate(keys):
                is_meant = id_ == [m] and main in found[role] and (given[role] or key == "id")
                value = f"json_extract(unnest({elements[n]}), getvariable('fields')[{m + 1}])"
                expressions.append((name if is_meant else key, value))
        elif name in keys:
            continue
        elif differs and not table.value(f"SELECT count(*) FROM rows WHERE {differs}"):
            expressions.append((name, f"unnest({elements[n]})"))
        elif n not in lists:
            is_float = table.type_of(f"c{n}") in ("FLOAT", "DOUBLE")
            expressions.append((name, f"to_json(c{n}{'' if is_float else '::VARCHAR'})"))
    return LongTable(table, expressions)


def melted(table: Table, user: Column | None) -> Table:
    """A users × items table as `user`, `item` and `rating`. A blank, a 0 or a no is no pair."""
    if isinstance(table, FrameTable) and not any(table.frame.index.names):
        # `DataFrame.pivot` names its index, and one made by hand need not be.
        frame = table.frame.rename(columns=str)
        has_users = user is not None or columns.usual(list(frame.columns[:1]), "user")
        if not has_users and (not table.has_header or not isinstance(frame.index, pd.RangeIndex)):
            frame = frame.reset_index(names="user", allow_duplicates=True)
        table = FrameTable(table.db, table.name, frame)
    if len(table.columns) < 2:
        raise InputError(f"{table.name} has one column, and needs another for each item")
    own = 0 if user is None else columns.named(table, "user", user)
    others = [n for n in range(len(table.columns)) if n != own]
    is_turned = user is None and columns.usual(table.columns[:1], "item")
    sides = ("item", "user") if is_turned else ("user", "item")
    table.load({f"{sides[0]}_": own} | {f"c{n}": n for n in others})
    side = f"{sides[0]}_"
    table.refuse_repeats(side, "has several rows, unlike in a users × items table")
    set_variable(table.db, "names", [table.columns[n] for n in others])
    cells = ", ".join(f"c{n}::VARCHAR" for n in others)
    expressions = [
        (sides[0], side),
        (sides[1], "unnest(getvariable('names'))"),
        ("rating", f"unnest([{cells}])"),
    ]
    nothing = "|".join([*values.BLANKS, *values.NO, r"\\n|[-.?]|0+([.,]0*)?"])
    kept = rf"NOT regexp_full_match(lower(trim(c2)), '{nothing}')"
    long = LongTable(table, expressions, kept)
    long.is_matrix = True
    long.load({"cell_": 2})
    mark = (
        rf"regexp_full_match(lower(trim(cell_)), '{'|'.join(values.YES)}|x|[-+]?[.,]?\d[\d.,e+-]*')"
    )
    long.refuse_where(f"NOT {mark}", "cell_", "is no number, unlike in a users × items table")
    return long


def _fields(table: Table, elements: str) -> list[str]:
    """The keys of the objects among the elements."""
    keys = f"SELECT unnest(json_keys(e)) AS key FROM (SELECT unnest({elements}) AS e FROM rows)"
    return [
        key
        for (key,) in table.db.execute(f"SELECT DISTINCT key FROM ({keys}) ORDER BY 1").fetchall()
    ]
