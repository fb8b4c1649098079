"""A report in the terminal."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torchrec_gnn.reporting import layout
from torchrec_gnn.reporting.leaderboard import Report

UNLIMITED = 10_000
NAME_WIDTH, GAP = 24, 2


def print_report(report: Report) -> None:
    # A file or a pipe has no width, and a row that stays on one line can be searched.
    console = Console(
        markup=False, highlight=False, width=None if sys.stdout.isatty() else UNLIMITED
    )
    for board in report.boards:
        header, *rows = layout.cells(board)
        shown = _fitting([header, *rows], console.width)
        table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
        for number in shown:
            is_name = number == 1
            table.add_column(
                header[number],
                justify="left" if is_name else "right",
                no_wrap=not is_name,
                overflow="fold",
            )
        for row in rows:
            table.add_row(*(Text(row[n]) for n in shown), style="bold" if row is rows[0] else "")
        console.print(f"\n{layout.title(board)}", style="bold")
        console.print(f"{layout.subtitle(board)}\n")
        console.print(table)
    if report.boards:
        console.print(f"\n{layout.LEGEND}", style="dim")
    if report.problems:
        console.print(f"\n{layout.PROBLEMS}", style="bold")
        for problem in report.problems:
            console.print(f"{problem.folder} ({problem.name}): {problem.cause}", soft_wrap=True)


def _fitting(rows: list[list[str]], width: int) -> list[int]:
    """The columns that leave room for the names. The least needed go first."""
    widths = dict(enumerate(max(map(len, column)) + GAP for column in zip(*rows, strict=True)))
    widths[1] = min(widths[1], NAME_WIDTH)
    for number in layout.LEAST_NEEDED:
        if sum(widths.values()) > width:
            widths.pop(number, None)
    return list(widths)
