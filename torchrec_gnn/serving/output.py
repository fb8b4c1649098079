"""Recommendations as CSV or Parquet."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing
from torchrec_gnn.serving.recommendations import Recommendations
from torchrec_gnn.spreadsheets import inert

COLUMNS = ["user", "rank", "item", "score"]
OTHER_FORMATS = ".bz2 .gz .json .jsonl .npy .pq .tsv .xls .xlsx .xz .zip .zst".split()


def write_csv(blocks: Iterable[Recommendations], stream: IO[bytes]) -> None:
    """In UTF-8. A cell that a spreadsheet would run gets a leading apostrophe."""
    for number, block in enumerate(blocks):
        columns, text = block.columns(), io.StringIO()
        columns["rank"] = block.ranks.tolist()
        columns["score"] = [f"{score:.7g}" for score in block.scores.tolist()]
        for name in columns.keys() - {"rank", "score"}:
            escaped = {cell: inert(cell) for cell in set(columns[name])}
            columns[name] = map(escaped.get, columns[name])
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([] if number else [columns])
        writer.writerows(zip(*columns.values(), strict=True))
        stream.write(text.getvalue().encode())


def write_file(blocks: Iterable[Recommendations], path: Path) -> None:
    if _is_parquet(path):
        from torchrec_gnn.serving.parquet import write_parquet  # imports DuckDB

        text = '"user"::VARCHAR AS "user", item::VARCHAR AS item'  # even if there are no rows
        write_parquet((block.to_pandas() for block in blocks), path, f"* REPLACE ({text})")
    else:
        with replacing(path) as file:
            write_csv(blocks, file)


def check_replaceable(path: Path) -> None:
    """Only earlier recommendations, or an empty file, may be written over."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"cannot write {path}: the formats are .csv and .parquet")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not (path.is_file() and _columns_of(path) in ([], COLUMNS)):
        raise InputError(f"{path} exists and holds no recommendations; choose another file")


def _columns_of(path: Path) -> list[str]:
    if _is_parquet(path) and path.stat().st_size:
        from torchrec_gnn.data.tables import open_table

        with open_table(path, "user") as table:
            return table.columns[: len(COLUMNS)]
    with path.open(encoding="latin-1") as file:
        line = file.readline(100)
    return line.strip().split(",")[: len(COLUMNS)] if line else []


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
