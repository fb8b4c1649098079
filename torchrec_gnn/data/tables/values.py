"""Expressions that read a column as numbers or times, having checked that they can."""

import re
import warnings
from typing import Literal

from pandas.tseries.api import guess_datetime_format

from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.database import set_variable

Decimal = Literal["point", "comma"]

BLANKS = "", "na", "n/a", "nan", "null", "none", "<na>", "#n/a"
NO_TIMES = (*BLANKS, "nat", "\\n", "0000-00-00", "0000-00-00 00:00:00")
YES, NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
SAMPLED_DATES = 200
# What pandas does not guess: ISO with AM, compact ISO, Python's logging, Go, Apache and Twitter.
EXPORTED = {"%Y-%m-%d %I:%M:%S %p", "%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M:%S,%g"}
EXPORTED |= {"%Y-%m-%d %H:%M:%S %z UTC", "%d/%b/%Y:%H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y"}
DAY_FIRST, MONTH_FIRST, YEAR_THEN_DAY = r"^[^Y]*%d\W+%m", r"^[^Y]*%m\W+%d", r"%Y\W*%d\W*%m"


def text_of(column: str) -> str:
    return f"nullif(trim({column}::VARCHAR), '')"


def as_title(column: str) -> str:
    """`decode` has made a NUL of any bad byte."""
    title = f"replace({column}::VARCHAR, chr(0), '')"
    return rf"if(trim({title}) IN ('', 'NULL', '\N'), NULL, {title})"


def as_number(table: Table, column: str, decimal: Decimal | None = None) -> str:
    """NULL where the cell is no finite number. Without `decimal`, a comma counts as a point."""
    number = f"try_cast({column} AS DOUBLE)"
    if table.type_of(column) == "VARCHAR":
        if decimal is not None:
            grouping = {"point": ",", "comma": "."}[decimal] + " \xa0\u202f"
            column = rf"regexp_replace({column}, '[{grouping}](\d\d\d)', '\1', 'g')"
        number = f"try_cast(replace({column}, ',', '.') AS DOUBLE)"
    return f"if(isfinite({number}), {number}, NULL)"


def as_truth(column: str) -> str:
    """1 for yes, 0 for no, and otherwise NULL."""
    word = f"lower({text_of(column)})"
    return f"CASE WHEN {word} IN {YES} THEN 1 WHEN {word} IN {NO} THEN 0 END"


def numbers(table: Table, column: str, among: str, decimal: Decimal | None) -> str:
    """As `as_number`, but among the rows that meet this condition only an empty cell is NULL."""
    number, text = as_number(table, column, decimal), text_of(column)
    number = f"coalesce({number}, {as_truth(column)})"
    blank = rf"coalesce(lower({text}), '') IN {BLANKS} OR {text} = '\N'"
    advice = "Set dataset.decimal to point or comma"
    problem = f"is not a number. {advice} if it has thousands separators"
    table.refuse_where(f"{among} AND {number} IS NULL AND NOT ({blank})", column, problem)
    for mark in ",." if decimal is None and table.type_of(column) == "VARCHAR" else "":
        either = rf"regexp_full_match({text}, '-?[1-9]\d?\d?[{mark}]\d\d\d')"
        has_mark = f"contains({column}, '{mark}')"
        # Another cell may show that it is a decimal mark. So does a point that all of them have.
        shown = f"bool_or({has_mark} AND NOT {either})" + f" OR bool_and({has_mark})" * (
            mark == "."
        )
        if not table.value(f"SELECT {shown} FROM rows WHERE {among}"):
            problem = f"could have a thousands separator or decimals. {advice}"
            table.refuse_where(f"{among} AND {either}", column, problem)
    return number


def times(table: Table, column: str, among: str, day_first: bool | None, format: str | None) -> str:
    """Numbers as they are, and dates as seconds since 1970. Each row in `among` must have one."""
    text, number = text_of(column), as_number(table, column)

    def fails(reading: str) -> str:
        return f"{among} AND {reading} IS NULL"

    def failures(reading: str) -> int:
        return table.value(f"SELECT count(*) FROM rows WHERE {fails(reading)}")

    if format is not None:
        set_variable(table.db, "format", format)
        readings = [f"epoch(try_strptime({text}, getvariable('format')))"]
    elif not table.value(f"SELECT bool_or({number} IS NULL) FROM rows") or not failures(number):
        return number
    else:
        # Pandas would take a lower-case pm for a word, and the afternoon for the morning.
        for half in "am", "pm":
            text = rf"regexp_replace({text}, '(\d ?){half}\b', '\1{half.upper()}')"
        # DuckDB alone would take 01/02/24 for the year 1.
        iso = rf"if(regexp_matches({text}, '^\d{{4}}'), try_cast({text} AS TIMESTAMPTZ), NULL)"
        readings = [number, *_date_readings(table, text, iso, day_first)]
    counts = [failures(reading) for reading in readings]
    best, *others = [r for r, count in zip(readings, counts, strict=True) if count == min(counts)]
    table.refuse_where(f"{among} AND {text} IS NULL", column, "is empty")
    advice = "Correct it, or set dataset.time_format, such as to %d/%m/%y"
    how = "as the others are" if table.value(f"SELECT count({best}) FROM rows") else "as a date"
    table.refuse_where(fails(best), column, f"cannot be read {how}. {advice}")
    for other in others:
        advice = "Set dataset.day_first to true or false"
        problem = f"could have its day or its month first. {advice}"
        table.refuse_where(f"{among} AND {best} != {other}", column, problem)
    return best


def _date_readings(table: Table, text: str, iso: str, day_first: bool | None) -> list[str]:
    """One for each order of day and month that is allowed. A column cannot mix the two."""
    # Some cells of each shape, so that a rare spelling is not missed.
    shape = rf"regexp_replace({text}, '\d+|[[:alpha:]]+', '', 'g'), length({text})"
    samples = table.db.execute(
        f"""SELECT unnest([min({text}), max({text})]) FROM rows
        WHERE {text} IS NOT NULL AND {iso} IS NULL
        GROUP BY {shape} ORDER BY 1 LIMIT {SAMPLED_DATES}"""
    ).fetchall()
    with warnings.catch_warnings(action="ignore"):  # that a date has the other order
        guesses = {guess_datetime_format(cell, first) for (cell,) in samples for first in (0, 1)}
    guesses = {f.replace("%H", "%I") if f and "%p" in f else f for f in guesses}
    formats = sorted(f for f in guesses if f and "%d" in f and not re.search(YEAR_THEN_DAY, f))
    readings = []
    for number, first in enumerate((True, False) if day_first is None else (day_first,)):
        allowed = [f for f in formats if not re.search(MONTH_FIRST if first else DAY_FIRST, f)]
        set_variable(table.db, f"formats{number}", [*allowed, *sorted(EXPORTED)])
        guessed = f"try_strptime({text}, getvariable('formats{number}'))"
        readings.append(f"coalesce(epoch({iso}), epoch({guessed}))")
    return readings
