"""Where a table begins: below any titles, and with or without a row of names."""

import re
import statistics
from collections.abc import Collection

from torchrec_gnn.data.tables.columns import IF_WIDE, count_names, usual
from torchrec_gnn.data.tables.ids import NOTHING
from torchrec_gnn.errors import InputError

NAME, COMMENT = re.compile(r"[\W_]*[^\W\d_]\D*\d{0,4}"), re.compile(r"[#%]+(\s|$)")
NUMBER, MAX_TITLE_ROWS = re.compile(r"[-+]?\d[\d.,]*"), 30


def find_heading(
    name: str, rows: list[list[str]], asked_for: Collection[str], header: bool | None
) -> tuple[int, bool, list[str]]:
    """The first of the filled `rows` that is no title, whether it is a header, and its cells."""
    width = statistics.mode(map(len, rows[len(rows) // 2 :]))
    full, first = statistics.median_low(sum(map(bool, row)) for row in rows) - 1, None
    for number, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if first and count_names(row, asked_for) < 2:
            continue
        below = [other for other in rows[number + 1 :] if other != row]
        columns = [[other[n] for other in below if other[n:]] for n in range(width)]
        # R writes a name of its own before each row, and none above them.
        if len(row) == width - 1 > 1 and len({*columns[0]}) == len(below) > 2 and any(columns[-1]):
            row = ["", *row]
        votes, filled = list(map(_vote, row, columns)), sum(map(bool, row))
        names = [cell for cell, vote in zip(row, votes, strict=False) if vote >= 0]
        is_named = count_names(names, asked_for) > 1 or count_names(row, asked_for, False) > 1
        is_named |= row[:1] == [""] and len(row) == width == 2 * count_names(row, asked_for, False)
        is_remark, is_in_data = COMMENT.match(row[0]), first and sum(votes) < 0
        if is_named and not (header is False or is_in_data or (is_remark and len(row) > width)):
            return number, True, row if any(row[width:]) else row[:width]
        is_title = max(votes) > 0 and (filled < full or len(row) != width)
        if not (first or filled < 2 or is_remark or is_title):
            first = number, row, columns, votes
    number, row, columns, votes = first or (0, rows[0], [[]], [0])
    # Pandas numbers unnamed columns. A user 0 would be likely to come again.
    is_numbering = row == [*map(str, range(len(row)))] and (row[3:] or "0" not in columns[0])
    if header is None and is_numbering and (row[3:] or (columns[0] and "1" not in columns[0])):
        header = True
    if header is None and not (header := _is_header(row, votes, asked_for)):
        # Two words that never come again, above ids that do.
        is_odd = not any(votes[:2]) and all(3 * len({*c}) <= len(c) > 20 for c in columns[:2])
        if 2 in votes[:2] or is_odd or (is_numbering and columns[0].count("1") > 9):
            advice = f"Set dataset.header to true or false{IF_WIDE * (width > 3)}"
            raise InputError(f"{name}: {row[:6]} could be a header or a row of data. {advice}")
    return number, bool(header), row if header else (row + [""] * width)[:width]


def _is_header(row: list[str], votes: list[int], asked_for: Collection[str]) -> bool:
    # Pandas sorts the columns of a pivot, after its unnamed index.
    is_pivot = not row[0] and (row[3:] or "0" in row) and row == sorted(sorted({*row}), key=len)
    is_wide = len(row) > 4 and usual(row[:1], "user")
    if is_pivot or is_wide or {*row} & {*asked_for}:
        return True
    return sum(min(vote, 1) for vote in votes) > 0 or min(votes) == 0 < count_names(row, asked_for)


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
