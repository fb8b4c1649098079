"""A log's rows as arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torchrec_gnn.data import plausible
from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.log_times import read_times, time_column
from torchrec_gnn.data.tables import Table, columns, open_table, values
from torchrec_gnn.data.tables.ids import number_ids
from torchrec_gnn.data.tables.reshaping import melted, unnested
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError

ROLES = "user", "item", "rating", "time", "weight"
HELD_OUT_MAY_LACK = [("rating", "min_rating"), ("weight", "weight"), ("title", "title")]
# Names in queries end in _, as `user` and `time` mean something to SQL.
COMPLETE = "user_ IN (SELECT cell FROM user__ids) AND item_ IN (SELECT cell FROM item__ids)"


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
    titles: dict[str, str] | None = None
    """By item, if the log has them."""
    header: list[str | None] = field(default_factory=list)
    """The table's names, or a None for each column."""
    positions: dict[str, int] = field(default_factory=dict)


def read_rows(source: Any, settings: LogSettings, train: Rows | None = None) -> Rows:
    """A table that is held out from `train` needs only users and items, each perhaps just once."""
    given = [getattr(settings, role) for role in (*ROLES, "title")]
    names = [name for name in given if isinstance(name, str)]
    header = True if settings.wide else settings.header
    layout = settings.sheet, settings.separator, header, settings.encoding
    with open_table(source, "user", names, *layout) as table:
        if settings.wide and not table.is_matrix:
            table = melted(table, settings.user)
            settings = settings.model_copy(update={"user": None})
        else:
            table = unnested(table, settings.user, settings.item)
        if train is not None:
            settings = _as_in(train, table, _for_its_columns(table, settings, HELD_OUT_MAY_LACK))
        elif settings.test_path is not None:  # the held-out tables alone may have labels
            settings = _for_its_columns(table, settings, HELD_OUT_MAY_LACK[:1])
        positions = _positions(table, settings)
        telling = plausible.telling_columns(table, positions, settings)
        is_plain_time = "time" in positions and settings.time_format is None
        table.prefer_numbers(
            (positions["user"], positions["item"]), [positions["time"]] if is_plain_time else []
        )
        table.load(
            {f"{role}_": position for role, position in positions.items()}
            | {f"telling{position}": position for position in telling}
        )
        spelling = settings.trim, settings.missing, settings.float_ids
        users, items = (
            number_ids(table, column, *spelling, among=f"{values.text_of(other)} IS NOT NULL")
            for column, other in (("user_", "item_"), ("item_", "user_"))
        )
        if not (users and items):
            raise InputError(f"{table.name} has no row with both a user and an item")
        if train is None:
            count = table.value("SELECT count(*) FROM rows WHERE user_ IS NOT NULL")
            plausible.check_ids(table, positions, {"user": users, "item": items}, count, settings)
        for position, role in telling.items():
            plausible.check_values(table, position, role, COMPLETE)
        titles = _titles(table) if "title" in positions else None
        expressions = {"key": f"u.position::BIGINT * {len(items)} + i.position"} | _values(
            table, settings, positions.get("time")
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
    found = {name: np.asarray(array) for name, array in arrays.items()}
    heading = [name if table.has_header else None for name in table.columns]
    return Rows(users, items, found, notes, counts, titles, heading, positions)


def _as_in(train: Rows, table: Table, settings: LogSettings) -> LogSettings:
    """With the training table's user and item: by name, or without a header by place."""
    found: dict[str, Any] = {}
    for role in "user", "item":
        position = train.positions[role]
        if table.has_header and train.header[position] in table.columns:
            found[role] = train.header[position]
        elif not table.has_header and len(table.columns) == len(train.header):
            found[role] = position
    if not (found or table.has_header) and train.positions["user"] > train.positions["item"]:
        raise InputError(
            f"{table.name} needs a header, as its columns are not the training table's"
        )
    return settings.model_copy(update=found)


def _for_its_columns(
    table: Table, settings: LogSettings, options: list[tuple[str, str]]
) -> LogSettings:
    """Without the options on columns that the table lacks."""
    unset: dict[str, None] = {}
    for role, option in options:
        given = getattr(settings, role)
        is_set = (given, getattr(settings, option)) != (None, None)
        if is_set and not columns.matches(table, role, given):
            table.notes.append(f"It has no column for the {role}.")
            unset |= {role: None, option: None}
    return settings.model_copy(update=unset)


def _titles(table: Table) -> dict[str, str]:
    """Each item's most frequent."""
    found = table.db.execute(
        f"""SELECT id, first(title ORDER BY uses DESC, title), count(*) FROM (
            SELECT id, {values.as_title("title_")} AS title, count(*) AS uses
            FROM rows JOIN item__ids ON item_ = cell GROUP BY ALL
        ) WHERE title IS NOT NULL GROUP BY id"""
    ).fetchall()
    if several := sum(count > 1 for *_, count in found):
        table.notes.append(f"{several:,} items have several titles, and get their most frequent.")
    return {id_: title for id_, title, _ in found}


def _positions(table: Table, settings: LogSettings) -> dict[str, int]:
    user, item = columns.user_and_item(table, settings.user, settings.item)
    positions = {"user": user, "item": item}
    used = {
        "rating": settings.min_rating is not None,
        "weight": settings.weight is not None,
        "title": settings.title is not None and settings.item_table is None,
    }
    for role, is_used in used.items():
        if is_used or (role == "rating" and settings.rating is not None):  # to refuse a wrong name
            position = columns.require(table, role, getattr(settings, role))
            positions |= {role: position} if is_used else {}
    if (time := time_column(table, settings, set(positions.values()))) is not None:
        positions["time"] = time
    if settings.rating is not None and not used["rating"]:
        table.notes.append("Every rating counts; set dataset.min_rating to drop the low ones.")
    return positions


def _values(table: Table, settings: LogSettings, time: int | None) -> dict[str, str]:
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
        problem = f"is not 0, or between 1e-20 and 1e20 in size. {advice}"
        is_fit = f"{weight} = 0 OR abs({weight}) BETWEEN 1e-20 AND 1e20"
        table.refuse_where(f"{kept} AND ({is_fit}) IS NOT TRUE", "weight_", problem)
        found["weight"] = f"coalesce({weight}, 0)"
    if settings.ties == "order":
        found |= {"row": "rows.rowid", "time": "rows.rowid::DOUBLE"}
    if time is not None and (expression := read_times(table, time, settings, kept)):
        found["time"] = expression
    return found
