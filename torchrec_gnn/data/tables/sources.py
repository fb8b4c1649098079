"""Opens a table, by the file's suffix or the object's type."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from torchrec_gnn.data.tables.delimited import DelimitedTable
from torchrec_gnn.data.tables.json_lines import JsonTable
from torchrec_gnn.data.tables.memory import table_in_memory
from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.data.tables.workbooks import rewrite_sheet
from torchrec_gnn.data.text import decode
from torchrec_gnn.database import database, set_variable
from torchrec_gnn.errors import InputError

MAX_BYTES = 4 * 2**30
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
PARQUET, JSON = {".parquet", ".pq"}, {".jsonl", ".ndjson", ".json"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}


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
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else f"the {type(source).__name__}"
    with tempfile.TemporaryDirectory() as scratch, database(scratch, f"read {name}") as db:
        if not is_file:
            yield table_in_memory(db, name, source)
            return
        # DuckDB would read a pattern or an address into the user's own file name.
        file = Path(scratch, "table")
        set_variable(db, "file", str(file))
        suffix = _unpack(existing_file(source), file)
        if suffix in PARQUET:
            yield Table(db, name, "read_parquet(getvariable('file'))")
            return
        if suffix in WORKBOOKS:
            separator, start, found = rewrite_sheet(file, name, sheet, role), "", "utf_8"
        else:
            start, found = _rewrite_as_utf8(file, name, encoding)
        if suffix in JSON or start == '{"':
            table: Table = JsonTable(db, name)
        else:
            table = DelimitedTable(db, name, file, separator, asked_for, header)
        if found == "cp1252" and not encoding:
            table.notes.append(f"Took {name} for Windows-1252; if it is not, set dataset.encoding.")
        yield table


def existing_file(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{source} {'is not a file' if path.exists() else 'does not exist'}")
    if not (size := path.stat().st_size):
        raise InputError(f"{source} is empty")
    if path.suffix.lower() not in PARQUET:
        _check_size(size, path)
    return path


def _unpack(path: Path, target: Path) -> str:
    """Puts the content at `target`, and returns the suffix that tells its format."""
    suffix = path.suffix.lower()
    try:
        if suffix in COMPRESSED:
            with xopen(path, "rb", threads=0) as stream:
                _copy(stream, target, path)
            return Path(path.stem).suffix.lower()
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_file(archive)) as member:
                _copy(member, target, path)
                return Path(member.name).suffix.lower()
        if suffix in WORKBOOKS and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(sum(member.file_size for member in archive.infolist()), path)
    except InputError:
        raise
    except Exception as error:  # each compression library has errors of its own
        raise InputError(f"cannot unpack {path}; is it cut off or damaged? {error}") from None
    # On Windows, a link takes an administrator.
    (shutil.copyfile if os.name == "nt" else os.symlink)(path.resolve(), target)
    return suffix


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1:
        names = [member.filename for member in members[:10]]
        raise InputError(f"{archive.filename} should hold one file, not {names}; unpack it first")
    _check_size(members[0].file_size, archive.filename)
    return members[0]


def _copy(stream: IO[bytes], target: Path, name: Path) -> None:
    with target.open("wb") as file:
        while block := stream.read(2**24):
            file.write(block)
            _check_size(file.tell(), name)


def _check_size(size: int, name: object) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES / 2**30:g} GiB, the limit; use Parquet")


def _rewrite_as_utf8(file: Path, name: str, encoding: str | None) -> tuple[str, str]:
    """Returns the first two characters, and the encoding that it had."""
    text, encoding = decode(file.read_bytes(), name, encoding)
    is_ascii = encoding in ("ascii", "utf_8") and len(text) == file.stat().st_size
    if not is_ascii or "\r" in text:
        file.unlink()  # it may be a link to the user's own
        file.write_bytes(text.replace("\r\n", "\n").replace("\r", "\n").encode())
    return text[:2], encoding
