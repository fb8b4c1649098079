"""A spreadsheet is read as the CSV file that holds the same rows."""

import csv
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from torchrec_gnn.data.tables.columns import usual
from torchrec_gnn.data.tables.heading import MAX_TITLE_ROWS
from torchrec_gnn.errors import InputError


def rewrite_sheet(file: Path, name: str, sheet: str | None, role: str) -> str:
    """Replaces `file`, and returns the separator."""
    try:
        with file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"cannot read {name}; is it cut off or damaged? {error}") from None
    tables = [title for title, cells in sheets.items() if cells.width > 1]
    if not tables:
        raise InputError(f"{name} is empty, or has only one column")
    named = [title for title in tables if _has_column(sheets[title], role)]
    chosen = (named or tables) if sheet is None else [title for title in tables if title == sheet]
    if len(chosen) != 1:
        option = "sheet" if role == "user" else "item_sheet"
        raise InputError(f"{name} has the sheets {tables}; set dataset.{option} to one of them")
    file.unlink()
    with file.open("w", encoding="utf-8", newline="") as text:
        rows = sheets[chosen[0]].to_python(skip_empty_area=False)
        csv.writer(text, lineterminator="\n").writerows(map(_as_typed, row) for row in rows)
    return ","


def _has_column(sheet: CalamineSheet, role: str) -> bool:
    return any(usual(list(map(str, row)), role) for row in sheet.to_python(nrows=MAX_TITLE_ROWS))


def _as_typed(cell: object) -> object:
    """A spreadsheet holds 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
