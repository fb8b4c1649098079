"""The papers' split format: `train.txt` and `test.txt`, with lines of `user item item ...`."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from torchrec_gnn.data.dataset import Dataset, IdPairs
from torchrec_gnn.errors import InputError
from torchrec_gnn.options import Fraction, Seed, checked

log = logging.getLogger(__name__)

SEPARATORS = str.maketrans(dict.fromkeys(',;|"', " "))
ITEM_COLUMNS = {"item", "items", "itemid", "itemids", "iid"}
COLUMN_NAMES = {"user", "userid", "uid", *ITEM_COLUMNS}
NUMBER = re.compile(r"[-+]?\d+(\.\d+)*(e[-+]?\d+)?", re.IGNORECASE)
# Cells that splitting at every separator would misread.
NO_USER = re.compile(r"^[,;|]+[^,;|\s]", re.MULTILINE)
THOUSANDS = re.compile(r'[;"]\d{1,3}([, \xa0\u202f]\d{3})+([;"]|$)', re.MULTILINE)
IF_REAL = "Correct it, or set dataset.mixed_ids=true if it is meant that way"


class Line(NamedTuple):
    number: int
    fields: list[str]


@checked
def read_splits(
    path: Path,
    holdout: Fraction = 0.1,
    seed: Seed = 0,
    mixed_ids: bool = False,
    name: str | None = None,
) -> Dataset:
    """Reads a folder with `train.txt`, `test.txt` and perhaps `valid.txt`.

    Args:
        holdout: The share of each user's training pairs to validate on, if there is no `valid.txt`.
        seed: Chooses those pairs.
        mixed_ids: Accept text or decimals among numeric ids, which otherwise mean a damaged file.
        name: What results call the data. Defaults to the folder's name.
    """
    folder = path.expanduser()
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; expected a folder with train.txt and test.txt")
    files = {part: find_file(folder, f"{part}.txt") for part in ("train", "test", "valid")}
    for part in "train", "test":
        if files[part] is None:
            raise InputError(f"{folder} has no {part}.txt")
    pairs = {part: read_pairs(file, mixed_ids) for part, file in files.items() if file}
    known = set(pairs["train"][0])
    for part, (users, _) in pairs.items():
        if known.isdisjoint(users):
            raise InputError(f"no user of {files[part]}, such as {users[0]!r}, is in train.txt")
    return Dataset.from_ids(name or folder.resolve().name, **pairs, holdout=holdout, seed=seed)


def find_file(folder: Path, name: str) -> Path | None:
    """The file called `name`, in any letter case."""
    found = sorted(file for file in folder.glob("*") if file.name.lower() == name)
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def read_pairs(file: Path, mixed_ids: bool = False) -> IdPairs:
    decoded = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{file} is not a text file in UTF-8, UTF-16 or Windows-1252")
    text = "\n".join(str(decoded).splitlines())
    if (spaced := text.translate(SEPARATORS)) != text:
        _refuse_match(file, text, NO_USER, "the first cell, the user, is empty")
        if not mixed_ids:
            _refuse_match(file, text, THOUSANDS, f"an id has a thousands separator. {IF_REAL}")
    rows = map(str.split, spaced.split("\n"))
    lines = [Line(number, fields) for number, fields in enumerate(rows, 1) if fields]
    lines = _without_heading(file, lines, mixed_ids)
    _refuse_table(file, lines)
    users = [user for _, (user, *items) in lines for user in [user] * len(items)]
    items = [item for line in lines for item in line.fields[1:]]
    if not items:
        raise InputError(f"{file} holds no pairs; expected lines of `user item item ...`")
    if not mixed_ids:
        _refuse_stray_text(file, lines, [line.fields[0] for line in lines], slice(1))
        _refuse_stray_text(file, lines, items, slice(1, None))
    return users, items


def _without_heading(file: Path, lines: list[Line], mixed_ids: bool) -> list[Line]:
    """Drops what stands above the data: titles, where ids are numbers, and column names."""
    numeric = not mixed_ids and _mostly_numbers([line.fields[0] for line in lines])
    start = 0
    while numeric and not lines[start].fields[0][0].isdigit():
        if len(fields := lines[start].fields) > 1 and all(map(str.isdecimal, fields[1:])):
            break  # data with a damaged user id, not a title
        start += 1
    for position, line in enumerate(lines[:10]):
        names = [field.lower().replace("_", "") for field in line.fields]
        if set(names) <= COLUMN_NAMES:
            if names[0] in ITEM_COLUMNS:
                raise InputError(f"{file}, line {line.number}: the user column must come first")
            start = max(start, position + 1)
    for number, fields in lines[:start]:
        log.warning(f"Skipped line {number} of {file} as a heading: {' '.join(fields)[:60]!r}")
    return lines[start:]


def _refuse_match(file: Path, text: str, pattern: re.Pattern[str], problem: str) -> None:
    if match := pattern.search(text):
        number = text.count("\n", 0, match.start()) + 1
        raise InputError(f"{file}, line {number}: {problem}")


def _refuse_table(file: Path, lines: list[Line]) -> None:
    """In `user item rating` rows, every rating would be taken for an item."""
    widths = {len(line.fields) for line in lines}
    users = {line.fields[0] for line in lines}
    if len(widths) == 1 and min(widths) > 2 and len(users) < len(lines):
        raise InputError(
            f"{file} looks like a table: every line has {min(widths)} fields and users repeat. "
            "Expected lines of `user item item ...`, with no ratings or times"
        )


def _refuse_stray_text(file: Path, lines: list[Line], ids: list[str], column: slice) -> None:
    if _is_whole("".join(ids)) or not _mostly_numbers(ids):
        return
    for number, fields in lines:
        for id_ in fields[column]:
            if not _is_whole(id_):
                problem = f"{id_[:40]!r} is not a whole number, in a file of numeric ids"
                raise InputError(f"{file}, line {number}: {problem}. {IF_REAL}")


def _is_whole(text: str) -> bool:
    return text.isascii() and text.isdecimal()


def _mostly_numbers(ids: list[str]) -> bool:
    return bool(ids) and 2 * sum(map(bool, map(NUMBER.fullmatch, ids))) >= len(ids)
