"""Signs that a table's rows are not what a log's are: things that users took."""

import re

from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.tables import Table, columns, values
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError

# A date, or seconds or milliseconds since 1970 for the years 1995 to 2033.
LIKE_A_TIME = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?|(1\d|[89])\d{8}(\d{3}|\.\d+)?"
)
MEASUREMENT = re.compile(r"-?\d+([.,]\d+)?(e-\d+)?")
MIN_ROWS = 10  # in fewer, anything can happen by chance
MAX_GRADES, MIN_ROWS_PER_GRADE = 5, 10


def check_ids(
    table: Table,
    positions: dict[str, int],
    ids: dict[str, Vocabulary],
    rows: int,
    settings: LogSettings,
) -> None:
    """Refuses a user or an item that nothing but its place vouches for, and that looks wrong."""
    if table.is_matrix:
        return
    unset = [role for role in ("item", "user") if getattr(settings, role) is None]
    guessed = [role for role in unset if positions[role] not in columns.candidates(table, role)]
    is_unique = {role: len(own) == rows >= MIN_ROWS for role, own in ids.items()}
    for role in guessed:
        if problem := _unlike_ids(ids[role].ids, rows, role, table.columns):
            column = table.label(positions[role])
            raise columns.unclear(table, f"{column} would be the {role}, but {problem}", role)
    if guessed and (single := [role for role in unset if is_unique[role]]):
        problem, options = (
            f"no {single[0]} occurs twice in {table.label(positions[single[0]])}",
            single,
        )
    elif unset and all(is_unique.values()):
        problem, options = "no user and no item occurs twice", unset
    elif (
        unset
        and is_unique["user"]
        and len(table.columns) > 3
        and len(ids["item"]) <= 2 * MAX_GRADES
    ):
        problem, options = "no user occurs twice", unset
    else:
        return
    raise columns.unclear(
        table, f"it does not look like interactions, as {problem}", *options[::-1]
    )


def _unlike_ids(ids: list[str], rows: int, role: str, first_row: list[str]) -> str | None:
    if len(ids) > 2 and all(map(LIKE_A_TIME.fullmatch, ids)):
        return "it holds times"
    is_numeric = rows >= MIN_ROWS and all(map(MEASUREMENT.fullmatch, ids))
    if is_numeric and 3 * sum(not id_.lstrip("-").isdigit() for id_ in ids) > len(ids):
        return "it holds decimals, such as ratings or measurements"
    if role == "item" and len(first_row) > 3 and {*ids, *first_row[1:]} <= {"0", "1"}:
        return "it holds only 0 and 1"
    if (
        role == "item"
        and len(first_row) > 2
        and len(ids) <= MAX_GRADES <= rows / MIN_ROWS_PER_GRADE
    ):
        return f"it holds only {len(ids)} values, such as ratings or kinds of event"
    return None


def telling_columns(table: Table, taken: dict[str, int], settings: LogSettings) -> dict[int, str]:
    """Those that could show a row to be a refusal or a return, and the role that each has."""
    names = table.columns if table.has_header else []
    found = dict.fromkeys(columns.usual(names, "quantity"), "quantity")
    if settings.min_rating is None:
        if not names and len(table.columns) > 2 and table.columns[2].strip() in ("0", "1", "-1"):
            found[2] = "label"
        elif len(table.columns) == 3:
            found = dict.fromkeys(range(3), "other") | found
        found |= dict.fromkeys(columns.usual(names, "label"), "label")
        found |= dict.fromkeys(columns.usual(names, "rating"), "rating")
        if settings.rating is not None:
            found[columns.named(table, "rating", settings.rating)] = "rating"
    lists = table.lists() if found else []
    return {n: role for n, role in found.items() if n not in (*taken.values(), *lists)}


def check_values(table: Table, position: int, role: str, among: str) -> None:
    """For one of `telling_columns`, which is loaded as `tellingPOSITION`."""
    column, label = f"telling{position}", table.label(position)
    if table.type_of(column).startswith(("STRUCT", "MAP", "UNION")):
        return
    number = f"coalesce({values.as_number(table, column)}, {values.as_truth(column)})"
    # Reading each distinct cell once is what keeps this cheap.
    table.db.execute(f"CREATE OR REPLACE TABLE grades AS SELECT DISTINCT {column} FROM rows")
    low, is_binary = table.db.execute(
        f"SELECT min(n), bool_and(n IN (-1, 0, 1)) FROM (SELECT {number} AS n FROM grades)"
    ).fetchall()[0]
    if low is None or low > 0:
        return
    # Where nothing is above zero, as with an empty label or a log-likelihood, no cut would help.
    least = table.value(f"SELECT min({number}) FROM grades WHERE {number} > 0")
    is_telling = {"quantity": low < 0, "rating": True}.get(role, is_binary)
    if least is None or not is_telling:
        return
    test, kind = ("<= 0", "rows of 0 or less") if is_binary or not low else ("< 0", "negative rows")
    test, kind = ("< 0", "negative rows") if role == "quantity" else (test, kind)
    if not (count := table.value(f"SELECT count(*) FROM rows WHERE {among} AND {number} {test}")):
        return
    name = table.columns[position] if table.has_header else ""
    name = name if re.fullmatch(r"[a-zA-Z][\w-]+", name, re.ASCII) else str(position)
    found = f"{table.name}: {label} has {count:,} {kind}"
    cut = f"dataset.rating={name} dataset.min_rating="
    if role == "quantity":
        advice = f"If they are returns, set dataset.weight={name} to net them"
    elif role == "other" or (low == 0 and not is_binary):
        advice = f"To drop them, set {cut}{least:.9g}"
    else:
        raise InputError(
            f"{found}, which may be items that were disliked, or shown and not taken. "
            f"Set {cut}{least:.9g} to drop them, or {cut}{low:.9g} to keep them"
        )
    table.notes.append(f"{found}, which count like any other. {advice}.")
