"""Which files a path stands for, and their content once unpacked."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from torchrec_gnn.errors import InputError

MAX_BYTES = 4 * 2**30
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
PARQUET, WORKBOOKS = {".parquet", ".pq"}, {".xlsx", ".xlsm", ".xls", ".ods"}
NUMBERING = re.compile(r"[\da-f]{8}(-[\da-f]{4,})*|\d+")


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def table_files(source: str | os.PathLike[str]) -> list[Path]:
    """The file itself, the parts in a folder, or those that match a pattern."""
    path = Path(source).expanduser()
    if path.is_dir():
        if not (files := parts_in(path)):
            raise InputError(f"{source} is a folder, but not of a table's numbered parts")
    else:
        root = Path(path.anchor)
        matches = [path] if path.exists() else _in_order(root.glob(str(path.relative_to(root))))
        if not (files := [file for file in matches if file.is_file()]):
            raise InputError(f"{source} {'is not a file' if path.exists() else 'does not exist'}")
    if not (files := [file for file in files if file.stat().st_size]):
        raise InputError(f"{source} is empty")
    check_size(sum(f.stat().st_size for f in files if f.suffix.lower() not in PARQUET), source)
    return files


def parts_in(folder: Path) -> list[Path]:
    """Files that differ only in their numbers, as Spark, Hive and Dask write one table."""
    files = []
    for parent, folders, names in folder.walk():
        folders[:] = [name for name in folders if "=" in name]  # partitions, as in `day=3`
        files += [parent / name for name in names if not name.startswith(("_", "."))]
    if parts := [file for file in files if re.match(r"part[-._]?(r-|m-)?\d", file.name)]:
        return _in_order(parts)
    kinds = {NUMBERING.sub("0", file.name) for file in files}
    is_numbered = len(kinds) == 1 and NUMBERING.search(files[0].name.partition(".")[0])
    return _in_order(files) if is_numbered else []


def _in_order(files: Iterable[Path]) -> list[Path]:
    """Part 2 comes before part 10, since the order of rows may stand for time."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(30), str(file)))


def unpack(path: Path, target: Path) -> str:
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
        if suffix in {*WORKBOOKS, ".npz"} and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()), path)
    except InputError:
        raise
    except Exception as error:  # each compression library has errors of its own
        raise InputError(f"cannot unpack {path}; is it cut off or damaged? {error}") from None
    # On Windows, a link takes an administrator.
    (shutil.copyfile if os.name == "nt" else os.symlink)(path.resolve(), target)
    return suffix


def check_size(size: int, name: object) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES / 2**30:g} GiB, the limit; use Parquet")


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1:
        names = [member.filename for member in members[:10]]
        raise InputError(f"{archive.filename} should hold one file, not {names}; unpack it first")
    check_size(members[0].file_size, archive.filename)
    return members[0]


def _copy(stream: IO[bytes], target: Path, name: Path) -> None:
    with target.open("wb") as file:
        while block := stream.read(2**24):
            file.write(block)
            check_size(file.tell(), name)
