"""Opens a table, by the file's suffix or the object's type."""

import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchrec_gnn.data.tables.delimited import DelimitedTable
from torchrec_gnn.data.tables.files import (
    PARQUET,
    WORKBOOKS,
    check_size,
    is_path,
    table_files,
    unpack,
)
from torchrec_gnn.data.tables.json_lines import JsonTable, python_as_json
from torchrec_gnn.data.tables.matrices import read_matrix_market, read_npz
from torchrec_gnn.data.tables.memory import table_in_memory
from torchrec_gnn.data.tables.printed import only_the_table
from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.data.tables.workbooks import rewrite_sheet
from torchrec_gnn.data.text import decode
from torchrec_gnn.database import database, set_variable
from torchrec_gnn.errors import InputError

JSON = {".jsonl", ".ndjson", ".json"}
JSON_START = re.compile(r'\s*(\[?\s*\{\s*"|\[\s*\[)')
PYTHON_START = re.compile(r"\s*\[?\s*\{\s*u?'")
PARQUET_SOURCE = """read_parquet(
    getvariable('files'), union_by_name = true, hive_partitioning = {}, hive_types_autocast = false
)"""


@contextmanager
def open_table(
    source: Any,
    role: str,
    asked_for: Collection[str] = (),
    sheet: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Iterator[Table]:
    """`source` is a path, a data frame, a SciPy matrix or a `HeteroData`.

    A column with a usual name for `role` marks the sheet to read in a workbook. `asked_for` holds
    the column names that the user gave, which help to find a header.
    """
    name = str(source) if is_path(source) else f"the {type(source).__name__}"
    with tempfile.TemporaryDirectory() as scratch, database(scratch, f"read {name}") as db:
        if not is_path(source):
            yield table_in_memory(db, name, source)
            return
        paths = table_files(source)
        parts, suffix = _unpacked(source, paths, Path(scratch))
        file = parts[0]
        if suffix in PARQUET:
            set_variable(db, "files", list(map(str, parts)))
            yield Table(db, name, PARQUET_SOURCE.format(file.parent != Path(scratch)))
            return
        if suffix == ".npz":
            yield table_in_memory(db, name, read_npz(file, name))
            return
        name += f" (its {len(parts):,} files, joined)" if len(parts) > 1 else ""
        set_variable(db, "file", str(file))
        notes: list[str] = []
        if suffix in WORKBOOKS:
            separator, starts = rewrite_sheet(file, name, sheet, role), [""]
        else:
            starts, notes = _rewrite_as_utf8(parts, paths, encoding)
        if starts[0].lower().startswith("%%matrixmarket"):
            table = table_in_memory(db, name, read_matrix_market(file, name))
        elif suffix in JSON or JSON_START.match(starts[0]):
            table = JsonTable(db, name, file)
        else:
            table = DelimitedTable(db, name, file, separator, asked_for, header)
            headers = [start.partition("\n")[0] for start in starts]
            for path, own in zip(paths, headers, strict=True):
                if table.has_header and own not in ("", headers[0]):
                    raise InputError(f"{path} starts with {own[:60]!r}, unlike {paths[0].name}")
        if file.parent != Path(scratch):
            notes.append("The names of the folders are not read as columns, except for Parquet.")
        table.notes += notes
        yield table


def _unpacked(source: Any, paths: list[Path], scratch: Path) -> tuple[list[Path], str]:
    """Under names of ours, since DuckDB would read a pattern or an address into the user's."""
    parts, suffixes, size, root = [], set(), 0, Path(source).expanduser()
    for number, path in enumerate(paths):
        partition = path.parent.relative_to(root).parts if root.is_dir() else ()
        folder = scratch.joinpath(*(re.sub(r"[*?\[]", "_", name) for name in partition))
        folder.mkdir(parents=True, exist_ok=True)
        parts.append(folder / f"table{number or ''}")
        suffixes.add(unpack(path, parts[-1]))
        size += 0 if suffixes & PARQUET else parts[-1].stat().st_size
        check_size(size, source)
    is_text = not suffixes & {*PARQUET, *WORKBOOKS, ".npz", ".mtx"}
    if len(paths) > 1 and not (is_text or suffixes <= PARQUET):
        raise InputError(f"the parts of {source} must be all text, or all Parquet")
    return parts, min(suffixes)


def _rewrite_as_utf8(
    parts: list[Path], paths: list[Path], encoding: str | None
) -> tuple[list[str], list[str]]:
    """Joins the parts in the first. Returns how each starts, and notes."""
    starts, notes = [], []
    for part, path in zip(parts, paths, strict=True):
        given, found = decode(part.read_bytes(), path, encoding, strict=False)
        if found == "cp1252" and not encoding:
            notes.append(f"Took {path} for Windows-1252; if it is not, set dataset.encoding.")
        text = given.replace("\r\n", "\n").replace("\r", "\n") if "\r" in given else given
        text, skipped = only_the_table(text, str(path))
        text = python_as_json(text, path) if PYTHON_START.match(text) else text
        starts.append(text[:1000])
        notes += skipped
        is_same = text is given and found == "utf_8" and len(text) == part.stat().st_size
        if len(parts) > 1 or not is_same:
            part.unlink()  # it may be a link to the user's own
            with parts[0].open("ab") as joined:
                joined.write(text.encode())
                joined.write(b"" if text.endswith("\n") else b"\n")
    return starts, notes
