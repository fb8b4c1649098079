"""A report as CSV, Markdown and LaTeX."""

import csv
import io
import os
import re
from collections.abc import Sequence
from typing import Any

from torchrec_gnn.reporting import layout
from torchrec_gnn.reporting.leaderboard import Board, Entry, Report
from torchrec_gnn.spreadsheets import inert

FIRST_COLUMNS = "data", "fingerprint", "protocol", "metric", "rank", "setting", "seeds"
MEASURED = "val/", "test/", "item_to_item/"
MARK = "Written by torchrec-gnn report"

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "Δ": r"$\Delta$", "\n": " ", "\r": " "}
)


def as_csv(report: Report) -> str:
    """A row per entry of every board, with every metric unrounded."""
    rows = [
        _record(report, board, rank, entry)
        for board in report.boards
        for rank, entry in enumerate(board.entries, 1)
    ]
    columns = dict.fromkeys([*FIRST_COLUMNS, *(name for row in rows for name in row)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in cells]
        for cells in [columns, *(map(row.get, columns) for row in rows)]
    )
    return text.getvalue()


def _record(report: Report, board: Board, rank: int, entry: Entry) -> dict[str, Any]:
    facts, jobs, test = board.facts, entry.jobs, entry.comparison
    first = facts["data/name"], facts["data/fingerprint"], facts["protocol"], board.metric
    record = dict(zip(FIRST_COLUMNS, (*first, rank, entry.name, len(jobs)), strict=True))
    record |= {key: entry.values.get(key) for key in board.varied}
    record |= {
        "difference": layout.difference(entry, board),
        "difference_low": test and test.low,
        "difference_high": test and test.high,
        "p": test and test.p,
        "published": layout.published(entry, board),
        "seconds": entry.seconds,
        "best_epoch": entry.spread("best_epoch").mean,
        "folders": " ".join(os.path.relpath(job.folder, report.folder) for job in jobs),
    }
    for key in jobs[0].metrics:
        if key.startswith(MEASURED) and all(key in job.metrics for job in jobs):
            record[key], record[f"{key}_sd"] = entry.spread(key)
    return record


def as_markdown(report: Report) -> str:
    blocks = [f"<!-- {MARK} -->"]
    for board in report.boards:
        header, *rows = layout.cells(board)
        rule = ["---" if name == "Setting" else "--:" for name in header]
        blocks += [f"## {_plain(layout.title(board))}", _plain(layout.subtitle(board))]
        blocks.append(_pipe_table(header, rule, rows))
    blocks += [layout.LEGEND] * bool(report.boards)
    if report.problems:
        table = _pipe_table(layout.PROBLEM_COLUMNS, ["---"] * 3, report.problems)
        blocks += [f"## {layout.PROBLEMS}", table]
    return "\n\n".join(blocks) + "\n"


def _pipe_table(header: Sequence[str], rule: list[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, rule, *(map(_plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    """An underscore inside a word starts no emphasis, and is left readable."""
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def as_latex(report: Report) -> str:
    lines = [f"% {MARK}. It needs \\usepackage{{booktabs,adjustbox}}."]
    for board in report.boards:
        header, leader, *rest = (
            [cell.translate(LATEX) for cell in row] for row in layout.cells(board)
        )
        caption = f"{layout.title(board)}. {layout.subtitle(board)} {layout.LEGEND}"
        bold = [cell and rf"\textbf{{{cell}}}" for cell in leader]
        lines += [
            *(r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(LATEX)}}}"),
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{rl{'r' * (len(header) - 2)}}}",
            *(r"\toprule", " & ".join(header) + r" \\", r"\midrule"),
            *(" & ".join(row) + r" \\" for row in [bold, *rest]),
            *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"),
        ]
    lines += [f"% No result: {' '.join(' '.join(problem).split())}" for problem in report.problems]
    return "\n".join(lines) + "\n"
