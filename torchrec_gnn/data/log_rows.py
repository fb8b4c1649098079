"""A log's rows as arrays."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.tables import Table, columns, open_table, values
from torchrec_gnn.data.tables.ids import number_ids
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError

# Names in queries end in _, as `user` and `time` mean something to SQL.
COMPLETE = "user_ IN (SELECT cell FROM user__ids) AND item_ IN (SELECT cell FROM item__ids)"
# Without a header: a date, or seconds or milliseconds since 1970 for the years 1995 to 2033.
LIKE_A_TIME = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?|(1\d|[89])\d{8}(\d{3}|\.\d+)?"
)


@dataclass
class Rows:
    """Those that have a user and an item, in no particular order."""

    users: Vocabulary
    items: Vocabulary
    columns: dict[str, np.ndarray]
    """`key`, as in `splits.as_keys`, and, if the settings use them, `liked`, `weight`, `time`
    and `row`.
    """
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def read_rows(source: Any, settings: LogSettings) -> Rows:
    given = settings.user, settings.item, settings.rating, settings.time, settings.weight
    names = [name for name in given if isinstance(name, str)]
    layout = settings.sheet, settings.separator, settings.header, settings.encoding
    with open_table(source, "user", names, *layout) as table:
        positions = _positions(table, settings)
        table.load({f"{role}_": position for role, position in positions.items()})
        users, items = (number_ids(table, column, settings.trim) for column in ("user_", "item_"))
        if not (users and items):
            raise InputError(f"{table.name} has no row with both a user and an item")
        expressions = {"key": f"u.position::BIGINT * {len(items)} + i.position"} | _values(
            table, settings, "time" in positions
        )
        selected = ", ".join(f'{value} AS "{name}"' for name, value in expressions.items())
        arrays = table.db.execute(
            f"""SELECT {selected} FROM rows
            JOIN user__ids u ON user_ = u.cell JOIN item__ids i ON item_ = i.cell"""
        ).fetchnumpy()
        read = complete = len(arrays["key"])
        if table.value("SELECT count(*) FROM rows") > complete:
            either = COMPLETE.replace(" AND ", " OR ")
            read = table.value(f"SELECT count(*) FROM rows WHERE {either}")
        roles = ", ".join(f"the {role} is {table.label(n)}" for role, n in positions.items())
        notes = [f"Read {read:,} rows of {table.name}: {roles}.", *table.notes]
        if read > complete:
            row = table.value(
                f"SELECT min(rowid) FROM rows WHERE ({either}) AND ({COMPLETE}) IS NOT TRUE"
            )
            notes.append(
                f"Dropped {read - complete:,} rows without a user or an item, "
                f"the first in {table.place(row)}."
            )
    counts = {"rows_read": read, "rows_incomplete": read - complete}
    return Rows(users, items, {name: np.asarray(a) for name, a in arrays.items()}, notes, counts)


def _positions(table: Table, settings: LogSettings) -> dict[str, int]:
    user, item = columns.user_and_item(table, settings.user, settings.item)
    positions = {"user": user, "item": item}
    used = {
        "rating": settings.min_rating is not None,
        "weight": settings.weight is not None,
    }
    for role, is_used in used.items():
        if is_used or getattr(settings, role) is not None:  # a wrong name is refused either way
            position = columns.require(table, role, getattr(settings, role))
            positions |= {role: position} if is_used else {}
    if (time := _time_column(table, settings, set(positions.values()))) is not None:
        positions["time"] = time
    if settings.rating is not None and not used["rating"]:
        table.notes.append("Every rating counts; set dataset.min_rating to drop the low ones.")
    return positions


def _time_column(table: Table, settings: LogSettings, taken: set[int]) -> int | None:
    if settings.split == "random":
        if settings.time is not None:
            columns.require(table, "time", settings.time)
            table.notes.append("The split is random; leave out dataset.split to use the times.")
        return None
    if settings.time is None and not table.has_header:
        first_row = [(n, cell) for n, cell in enumerate(table.columns) if n not in taken]
        found = [n for n, cell in first_row if re.fullmatch(LIKE_A_TIME, cell.strip())]
        if len(found) == 1:
            return found[0]
    if (position := columns.find(table, "time", settings.time)) is not None:
        return position
    if settings.split != "auto" and settings.ties == "order":
        table.notes.append("It has no time column, so the order of its rows stands for time.")
    elif _needs_times(settings):
        columns.require(table, "time", None)
    elif len(table.columns) > len(taken):
        table.notes.append("The split is random. If a column holds times, name it in dataset.time.")
    return None


def _needs_times(settings: LogSettings) -> bool:
    given = settings.time, settings.day_first, settings.time_format
    return settings.split != "auto" or settings.ties == "order" or given != (None, None, None)


def _times(table: Table, settings: LogSettings, kept: str) -> dict[str, str]:
    has_digit = f"SELECT 1 FROM rows WHERE {kept} AND regexp_matches(time_::VARCHAR, '\\d') LIMIT 1"
    if not (_needs_times(settings) or table.value(has_digit)):
        table.notes.append("The split is random, as that column holds no times.")
        return {}
    try:
        time = values.times(table, "time_", kept, settings.day_first, settings.time_format)
    except InputError as error:
        raise InputError(f"{error}. To do without times, set dataset.split=random") from None
    return {"time": f"coalesce({time}, 0)"}


def _values(table: Table, settings: LogSettings, has_times: bool) -> dict[str, str]:
    found, kept = {}, COMPLETE
    if settings.min_rating is not None:
        rating = values.numbers(table, "rating_", kept, settings.decimal)
        # As floats, so that a rating stored as one is not just below its own threshold.
        found["liked"] = (
            f"coalesce(try_cast({rating} AS FLOAT) >= {settings.min_rating!r}::FLOAT, false)"
        )
        kept += f" AND {found['liked']}"
    if settings.weight is not None:
        weight = values.numbers(table, "weight_", kept, settings.decimal)
        advice = "To drop such rows, name this column in dataset.rating and set dataset.min_rating"
        problem = f"is not between 1e-20 and 1e20. {advice}"
        table.refuse_where(
            f"{kept} AND ({weight} BETWEEN 1e-20 AND 1e20) IS NOT TRUE", "weight_", problem
        )
        found["weight"] = f"coalesce({weight}, 0)"
    if settings.ties == "order":
        found |= {"row": "rows.rowid", "time": "rows.rowid::DOUBLE"}
    return found | _times(table, settings, kept) if has_times else found
