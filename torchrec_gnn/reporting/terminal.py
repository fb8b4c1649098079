"""A report in the terminal."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torchrec_gnn.reporting import layout
from torchrec_gnn.reporting.leaderboard import Report

UNLIMITED = 10_000
NARROW = 120  # below this, the second metric and the time would squeeze out the names


def print_report(report: Report) -> None:
    # A file or a pipe has no width, and a row that stays on one line can be searched.
    console = Console(
        markup=False, highlight=False, width=None if sys.stdout.isatty() else UNLIMITED
    )
    for board in report.boards:
        header, *rows = layout.cells(board)
        spare = {f"Test {board.second_metric}", "Time"} if console.width < NARROW else set()
        shown = [number for number, name in enumerate(header) if name not in spare]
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
