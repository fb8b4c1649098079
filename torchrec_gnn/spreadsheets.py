"""Users' text stays text in a spreadsheet."""

import re

# A signed number is no formula. Spreadsheets also act on the full-width signs.
FORMULA = re.compile(r"[\t\r\n]|(?![-+]\d+(\.\d+)?\Z)\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def inert(cell: str) -> str:
    """A cell that a spreadsheet would run gets a leading apostrophe."""
    return f"'{cell}" if FORMULA.match(cell) else cell
