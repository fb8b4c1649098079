"""A report's files."""

from pathlib import Path

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing
from torchrec_gnn.reporting.leaderboard import Report
from torchrec_gnn.reporting.page import as_html
from torchrec_gnn.reporting.tables import FIRST_COLUMNS, MARK, as_csv, as_latex, as_markdown

# Each with what shows, near its start, that a file of that name is an earlier report's.
FORMATS = {
    "leaderboard.csv": (as_csv, ",".join(FIRST_COLUMNS)),
    "leaderboard.md": (as_markdown, MARK),
    "leaderboard.tex": (as_latex, MARK),
    "report.html": (as_html, MARK),
}


def write_report(report: Report, folder: str | Path | None = None) -> list[Path]:
    """By default into the folder that it is about. Only an earlier report is written over."""
    folder = report.folder if folder is None else Path(folder).expanduser()
    for name, (_, mark) in FORMATS.items():
        if (path := folder / name).exists():
            with path.open("rb") as file:
                if mark.encode() not in file.read(200):
                    raise InputError(
                        f"{path} exists and is not a report's; move it, or use --output"
                    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, (render, _) in FORMATS.items():
        with replacing(folder / name) as file:
            file.write(render(report).encode(errors="backslashreplace"))
    return [folder / name for name in FORMATS]
