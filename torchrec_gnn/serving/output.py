"""Recommendations and scores as CSV or Parquet."""

import json
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing
from torchrec_gnn.spreadsheets import inert

Columns = dict[str, Any]
"""Some rows of a table: lists of text, arrays of numbers, and for `because` a list of dicts."""

HEADERS = {"recommendations": "user,rank,item,score", "scores": "user,item,score"}
OTHER_FORMATS = ".bz2 .gz .json .jsonl .npy .pq .tsv .xls .xlsx .xz .zip .zst".split()
NEEDS_QUOTES = re.compile(r'[",\r\n]')
PARQUET_TYPES = {"user": "VARCHAR", "item": "VARCHAR", "title": "VARCHAR"}  # even without rows
PARQUET_TYPES["because"] = "JSON::MAP(VARCHAR, FLOAT)"


def write_csv(blocks: Iterable[Columns], stream: IO[bytes]) -> None:
    """In UTF-8. A cell that a spreadsheet would run gets a leading apostrophe.

    The `csv` module would look for quotes in every cell, which takes longer than scoring it.
    """
    for number, columns in enumerate(blocks):
        rows = zip(*(_cells(name, column) for name, column in columns.items()), strict=True)
        lines = [*([] if number else [",".join(columns)]), *map(",".join, rows), ""]
        stream.write("\n".join(lines).encode())


def _cells(name: str, column: Any) -> Iterable[str]:
    if name == "score":
        cells = [f"{score:.7g}" for score in column.tolist()]
        for skipped in np.flatnonzero(np.isnan(column)):
            cells[skipped] = ""
        return cells
    if name == "because":
        return (_text("; ".join(f"{i} ({part:.4g})" for i, part in own.items())) for own in column)
    column = column.tolist() if name == "rank" else column
    return map({cell: _text(str(cell)) for cell in set(column)}.__getitem__, column)


def _text(cell: str) -> str:
    cell = inert(cell)
    return '"{}"'.format(cell.replace('"', '""')) if NEEDS_QUOTES.search(cell) else cell


def write_file(blocks: Iterable[Columns], path: Path) -> None:
    if not _is_parquet(path):
        with replacing(path) as file:
            write_csv(blocks, file)
        return
    import pandas as pd

    from torchrec_gnn.serving.parquet import write_parquet  # imports DuckDB

    def frame(columns: Columns) -> pd.DataFrame:
        because = {"because": [*map(json.dumps, columns["because"])]} if "because" in first else {}
        return pd.DataFrame(columns | because)

    first = next(blocks := iter(blocks))
    casts = [
        f'"{name}"::{kind} AS "{name}"' for name, kind in PARQUET_TYPES.items() if name in first
    ]
    write_parquet(map(frame, chain([first], blocks)), path, f"* REPLACE ({', '.join(casts)})")


def check_replaceable(path: Path, kind: str = "recommendations") -> None:
    """Only an earlier file of this kind, or an empty one, may be written over."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"cannot write {path}: the formats are .csv and .parquet")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    header = f"({HEADERS[kind]}{'(,.*)?' * (kind == 'recommendations')})?"
    if path.exists() and not (path.is_file() and re.fullmatch(header, _header_of(path), re.DOTALL)):
        raise InputError(f"{path} exists and holds no {kind}; choose another file")
    if kind == "scores" and path.exists() and path.stat().st_size and _has_round_scores(path):
        raise InputError(f"{path} exists, and its scores look like ratings; choose another file")


def _has_round_scores(path: Path) -> bool:
    """A log can have the same header, but a model's scores are never all whole or half."""
    from torchrec_gnn.data.tables import open_table

    with open_table(path, "user", header=True) as table:
        table.load({"score_": 2})
        return table.value("SELECT bool_and(try_cast(score_ AS DOUBLE) % 0.5 = 0) FROM rows")


def _header_of(path: Path) -> str:
    if _is_parquet(path) and path.stat().st_size:
        from torchrec_gnn.data.tables import open_table

        with open_table(path, "user") as table:
            return ",".join(table.columns)
    with path.open(encoding="latin-1") as file:
        line = file.readline(100)
    return line.strip() or line


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
