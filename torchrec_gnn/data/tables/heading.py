"""Where a table begins: below any titles, and with or without a row of names."""

import re
import statistics
from collections.abc import Collection
from typing import NamedTuple

from torchrec_gnn.data.tables.columns import simplified, usual

# Kinds of cell that a column of data keeps to and its name does not, the strictest first.
KINDS = re.compile(r"^[-+]?[\d.,]+$"), re.compile(r"\d")
COMMENT = re.compile(r"[#%]+(\s|$)")
MAX_TITLE_ROWS = 30


class Heading(NamedTuple):
    start: int
    """The first row that is no title."""
    is_header: bool


def find_heading(rows: list[list[str]], asked_for: Collection[str], header: bool | None) -> Heading:
    """`rows` are the first that are not empty, and `asked_for` the column names in the options."""
    filled = [sum(map(bool, row)) for row in rows]
    asked = set(map(simplified, asked_for))
    named = [_names_in(row, asked) * (count > 1) for row, count in zip(rows, filled, strict=True)]
    body = rows[len(rows) // 2 :]
    kinds = [_kind_of([row[n] for row in body if n < len(row)]) for n in range(len(rows[-1]))]

    def is_unlike_data(row: list[str]) -> bool:
        fits = [kind.search(cell) for kind, cell in zip(kinds, row, strict=False) if kind and cell]
        return (bool(fits) and not any(fits)) or (not fits and any(kinds) and len(row) < len(kinds))

    if header is not False:
        for number, row in enumerate(rows[:MAX_TITLE_ROWS]):
            is_remark = COMMENT.match(row[0]) and len(row) > len(rows[-1])
            stands_out = is_unlike_data(row) or not any(kinds) or len(rows) < 3
            if named[number] > 1 and stands_out and not is_remark:
                return Heading(number, True)
    # A row of names is about as full as the rows below it; an index column may have none.
    full, width = max(2, statistics.median_low(filled) - 1), statistics.mode(map(len, body))
    start = 0
    while start < len(rows) - 1 and (
        filled[start] < 2
        or COMMENT.match(rows[start][0])
        or (is_unlike_data(rows[start]) and (filled[start] < full or len(rows[start]) != width))
    ):
        start += 1
    if header is None:
        is_named = named[start] and not any(kinds)
        header = bool(is_named or is_unlike_data(rows[start]) or _is_numbering(rows[start]))
    return Heading(start, header)


def _is_numbering(row: list[str]) -> bool:
    """As pandas heads unnamed columns. A short row such as 0,1,2 is more likely data."""
    numbers = list(map(str, range(len(row))))
    return row == ["", *numbers[:-1]] or (row == numbers and len(row) > 3)


def _names_in(row: list[str], asked: set[str]) -> int:
    known = {n for role in ("user", "item_id", "title") for n in usual(row, role)}
    return len(known | {n for n, cell in enumerate(row) if simplified(cell) in asked})


def _kind_of(cells: list[str]) -> re.Pattern[str] | None:
    cells = [cell for cell in cells if cell]
    for kind in KINDS:
        if cells and sum(bool(kind.search(cell)) for cell in cells) >= 0.9 * len(cells):
            return kind
    return None
