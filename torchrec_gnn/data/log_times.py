"""Which column says when a row happened. To miss it would let a model learn from the future."""

import re

import numpy as np
import pandas as pd

from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.log_split import ticks_per_second
from torchrec_gnn.data.plausible import LIKE_A_TIME
from torchrec_gnn.data.tables import Table, columns, values
from torchrec_gnn.errors import InputError

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LIKE_A_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|(\w+,? )?{MONTH}\.? \d\d?,? \d{{4}}"
    rf"|(\w+,? )?\d\d?[- ]{MONTH}[- ]\d\d(\d\d)?)([ T,].*)?",
    re.IGNORECASE,
)
# A number needs such a name to pass for a time, since many ids have ten digits too.
HINT = re.compile(r"time|date|epoch|when|(^|[\W_])(ts|dt|at|on|t|day)($|[\W_])", re.IGNORECASE)
# These are times of a user or an item, or follow the interaction by a while.
OTHER_TIMES = re.compile(
    "birth|dob|sign.?up|regist|join|since|release|publi|launch|ship|deliver|expir|due|modif|updat",
    re.IGNORECASE,
)
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}"
YEAR_LAST = r"(\d\d?\.|\d{3,4})(19|20)\d\d"
SAME_DAY, MAX_UNDATED_SHARE = 36 * 3600, 0.1


def time_column(table: Table, settings: LogSettings, taken: set[int]) -> int | None:
    if settings.split == "random":
        if settings.time is not None:
            columns.require(table, "time", settings.time)
            table.notes.append("The split is random; leave out dataset.split to use the times.")
        return None
    if settings.time is not None:
        return columns.named(table, "time", settings.time)
    if (position := _guessed(table, taken)) is not None:
        return position
    if settings.split != "auto" and settings.ties == "order":
        table.notes.append("It has no time column, so the order of its rows stands for time.")
    elif _needs_times(settings):
        raise columns.unclear(table, "no column has a usual name for the time", "time")
    elif len(table.columns) > len(taken) and not table.is_matrix:
        table.notes.append("The split is random. If a column holds times, name it in dataset.time.")
    return None


def _guessed(table: Table, taken: set[int]) -> int | None:
    """What the cells hold counts for more than the name, as `time` may be a duration."""
    usual = [n for n in columns.candidates(table, "time") if n not in taken]
    samples = {n: _filled(cells) for n, cells in enumerate(table.head()) if n not in taken}
    names = table.columns if table.has_header else ["time"] * len(table.columns)
    dated = [
        n
        for n, cells in samples.items()
        if _are_times(cells, bool(HINT.search(names[n])))
        if n in usual or not OTHER_TIMES.search(names[n])
    ]
    found = [n for n in dated if n in usual] or dated or usual
    if len(found) > 1 and not _agree([table.head()[n] for n in found]):
        both = " or ".join(map(table.label, found))
        raise columns.unclear(table, f"the time could be {both}", "time")
    return max(found, key=lambda n: len({*samples.get(n, ())}), default=None)


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip().lower() not in values.NO_TIMES]


def _are_times(cells: list[str], may_be_numbers: bool) -> bool:
    def fits(cell: str) -> bool:
        is_number = LIKE_A_TIME.fullmatch(cell) or re.fullmatch(COMPACT, cell)
        return bool(LIKE_A_DATE.fullmatch(cell) or (may_be_numbers and is_number))

    return 2 * sum(map(fits, cells)) > len(cells)


def _agree(samples: list[list[str]]) -> bool:
    """As a date and a timestamp do, of which the finer will serve."""

    def seconds(cells: list[str]) -> np.ndarray:
        if (numbers := pd.to_numeric(pd.Series(cells), errors="coerce")).notna().any():
            return numbers.to_numpy(float) / (ticks_per_second(numbers.median()) or np.nan)
        dates = pd.to_datetime(pd.Series(cells), errors="coerce", format="mixed", utc=True)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()

    return bool(np.mean(np.ptp([*map(seconds, samples)], axis=0) <= SAME_DAY) > 0.5)


def _needs_times(settings: LogSettings) -> bool:
    given = settings.time, settings.day_first, settings.time_format
    return settings.split != "auto" or settings.ties == "order" or given != (None, None, None)


def read_times(table: Table, position: int, settings: LogSettings, kept: str) -> str | None:
    """An expression for the loaded column `time_`, or None if it turns out to hold no times."""
    has_digit = "SELECT 1 FROM rows WHERE regexp_matches(time_::VARCHAR, '\\d') LIMIT 1"
    if not (_needs_times(settings) or table.value(has_digit)):
        table.notes.append("The split is random, as that column holds no times.")
        return None
    is_usual = not table.has_header or position in columns.candidates(table, "time")
    if settings.time is None and not is_usual and (side := _belongs_to(table)):
        raise columns.unclear(
            table,
            f"{table.label(position)} has one time for each {side}, and so may not say when a row "
            "happened. Without such a column, set dataset.split=random",
            "time",
        )
    try:
        undated = _undated(table, kept) if settings.split == "auto" else None
        among = kept if undated is None else f"{kept} AND NOT {undated}"
        time = values.times(table, "time_", among, settings.day_first, settings.time_format)
        if settings.time_format is None:
            _refuse_out_of_order(table, time, among)
    except InputError as error:
        raise InputError(f"{error}. To do without times, set dataset.split=random") from None
    if undated is None:
        return f"coalesce({time}, 0)"
    earliest = table.value(f"SELECT min({time}) FROM rows WHERE {among}")
    return f"if({undated}, {earliest!r}::DOUBLE, coalesce({time}, 0))"


def _belongs_to(table: Table) -> str | None:
    for side in "user", "item":
        has_one = f"count(DISTINCT ({side}_, time_)) = count(DISTINCT {side}_)"
        has_one += f" AND 2 * count(DISTINCT {side}_) <= count(*)"
        if table.value(f"SELECT {has_one} AND count(DISTINCT time_) > 2 FROM rows"):
            return side
    return None


def _undated(table: Table, kept: str) -> str | None:
    """The condition for a row without a time, if there are just a few."""
    undated = "(time_ IS NULL)"
    if table.type_of("time_") == "VARCHAR":
        undated = f"(lower(trim(coalesce(time_, ''))) IN {values.NO_TIMES})"
    if not table.value(f"SELECT bool_or({undated}) FROM rows"):
        return None
    count, rows = table.db.execute(
        f"SELECT count_if({undated}), count(*) FROM rows WHERE {kept}"
    ).fetchall()[0]
    if not 0 < (count or 0) <= MAX_UNDATED_SHARE * rows:
        return None
    table.notes.append(
        f"{count:,} rows have no time. They count as the oldest, and are not tested."
    )
    return undated


def _refuse_out_of_order(table: Table, time: str, among: str) -> None:
    """Numbers that do not grow with time."""
    if time != values.as_number(table, "time_"):
        return
    first = "SELECT list(time_::VARCHAR) FROM (FROM rows WHERE time_ IS NOT NULL LIMIT 1000)"
    cells = [cell.removesuffix(".0") for cell in _filled(table.value(first) or [])]
    if (
        cells
        and all(re.fullmatch(YEAR_LAST, c) for c in cells)
        and not all(re.fullmatch(COMPACT, c) for c in cells)
    ):
        advice = "Set dataset.time_format, such as to %d%m%Y"
        table.refuse_where(among, "time_", f"seems to end in its year. {advice}")
    ends = table.db.execute(f"SELECT min({time}), max({time}) FROM rows").fetchall()[0]
    if None not in ends and all(units := [*map(ticks_per_second, ends)]) and units[0] != units[1]:
        problem = f"is in another unit than {ends[0]:.0f}, as milliseconds are beside seconds"
        table.refuse_where(f"{among} AND {time} = {ends[1]!r}", "time_", problem)
