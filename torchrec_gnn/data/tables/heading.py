"""Where a table begins: below any titles, and with or without a row of names."""

import re
import statistics
from collections.abc import Collection

from torchrec_gnn.data.tables.columns import IF_WIDE, count_names, simplified, usual
from torchrec_gnn.data.tables.ids import NOTHING
from torchrec_gnn.errors import InputError

NAME, COMMENT = re.compile(r"[\W_]*[^\W\d_]\D*\d{0,4}"), re.compile(r"[#%]+(\s|$)")
NUMBER, MAX_TITLE_ROWS = re.compile(r"[-+]?\d[\d.,]*"), 30


def find_heading(
    name: str, rows: list[list[str]], asked_for: Collection[str], header: bool | None
) -> tuple[int, bool, list[str]]:
    """The first of the filled `rows` that is no title, whether it is a header, and its cells."""
    width, asked = statistics.mode(map(len, rows[len(rows) // 2 :])), {*map(simplified, asked_for)}
    full, first = statistics.median_low(sum(map(bool, row)) for row in rows) - 1, None
    for number, row in enumerate(rows[:MAX_TITLE_ROWS]):
        below = [other for other in rows[number + 1 :] if other != row]
        if len(row) == width - 1 > 1 and _have_row_names(below, width):
            row = ["", *row]
        columns = [[other[n] for other in below if other[n:]] for n in range(len(row))]
        votes, filled = list(map(_vote, row, columns)), sum(map(bool, row))
        is_sure = (
            usual(row, "user") and usual(row, "item") or {*map(simplified, row)} >= asked != set()
        )
        kept = [cell for cell, vote in zip(row, votes, strict=True) if vote >= 0 or is_sure]
        names, is_remark = count_names(kept, asked_for), COMMENT.match(row[0])
        is_named = names > 1 and (number == 0 or sum(votes) >= 0 or len(asked) > 1)
        if is_named and header is not False and not (is_remark and len(row) > width):
            return number, True, row
        is_title = max(votes) > 0 and (filled < full or len(row) != width)
        if not (first or filled < 2 or is_remark or is_title):
            first = number, row, columns, votes, names
    number, row, columns, votes, names = first or (0, rows[0], [], [0], 0)
    if header is None:
        numbers = list(map(str, range(len(row))))  # as pandas heads unnamed columns
        header = row == ["", *numbers[:-1]] or (row == numbers and len(row) > 3)
        header |= votes.count(-1) < sum(vote > 0 for vote in votes) + (names and -1 not in votes)
        header |= bool(usual(row[:1], "user")) and votes[0] >= 0 and len(row) > 3
        # Two words that never come again, above ids that all do.
        is_odd = not any(votes[:2]) and all(0 < 3 * len({*c}) <= len(c) > 20 for c in columns[:2])
        if not header and columns and (2 in votes[:2] or is_odd):
            advice = f"Set dataset.header to true or false{IF_WIDE * (width > 3)}"
            raise InputError(f"{name}: {row[:6]} could be a header or a row of data. {advice}")
    return number, header, row if header else (row + [""] * width)[:width]


def _vote(cell: str, column: list[str]) -> int:
    """-1 if the cell looks like those below it, 1 like their name, 2 surely so, and else 0."""
    cells = {other for other in column if other not in NOTHING}
    shapes = {NUMBER.sub("0", other) for other in cells}
    if cell in NOTHING or not cells:
        return 0
    if NUMBER.sub("0", cell) in shapes:
        return -1
    if sum(bool(NUMBER.search(other)) for other in column[len(column) // 2 :]) < len(column) / 4:
        return 0
    if not NAME.fullmatch(cell):
        return -1
    if shapes == {"0"} or (len(shapes) == 1 and len(cells) > 2):
        return 2
    return -1 if cell[-1].isdigit() and all(map(NAME.fullmatch, cells)) else 1


def _have_row_names(rows: list[list[str]], width: int) -> bool:
    """R writes a name of its own before each row, and none above them."""
    names = {row[0] for row in rows if len(row) == width}
    return len(names) == len(rows) > 2 and any(row[-1] for row in rows)
