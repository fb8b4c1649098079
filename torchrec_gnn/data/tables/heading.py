"""Where a table begins: below any titles, and with or without a row of names."""

import re
import statistics
from collections.abc import Collection
from typing import NamedTuple

from torchrec_gnn.data.tables.columns import simplified, usual

# Kinds of cell that a column of data keeps to and its name does not, the strictest first.
KINDS = re.compile(r"^[-+]?[\d.,]+$"), re.compile(r"\d")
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
            if named[number] > 1 and (is_unlike_data(row) or not any(kinds) or len(rows) < 3):
                return Heading(number, True)
    above = 0
    while above < len(rows) - 1 and (filled[above] < 2 or is_unlike_data(rows[above])):
        above += 1
    # A row of names is about as full as the rows below it; an index column may have none.
    full = max(2, statistics.median_low(filled[above:]) - 1)
    if above and filled[above - 1] >= full and len(rows[above - 1]) == len(rows[above]):
        return Heading(above - 1, header is not False)
    return Heading(above, bool(named[above] and not any(kinds)) if header is None else header)


def _names_in(row: list[str], asked: set[str]) -> int:
    known = {n for role in ("user", "item_id", "title") for n in usual(row, role)}
    return len(known | {n for n, cell in enumerate(row) if simplified(cell) in asked})


def _kind_of(cells: list[str]) -> re.Pattern[str] | None:
    cells = [cell for cell in cells if cell]
    for kind in KINDS:
        if cells and sum(bool(kind.search(cell)) for cell in cells) >= 0.9 * len(cells):
            return kind
    return None
