"""One file of `user item item ...` lines. What could be read in two ways is refused."""

import itertools
import logging
import re
from collections import Counter
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple, NoReturn

import torch

from torchrec_gnn.data.dataset import IdPairs
from torchrec_gnn.data.text import decode
from torchrec_gnn.data.vocabulary import Coded
from torchrec_gnn.errors import InputError

log = logging.getLogger(__name__)

SEPARATORS = str.maketrans(dict.fromkeys(',;|"\t', " "))
USER_COLUMN = re.compile(r"((user|customer|member|reviewer)s?(_?id)?|uid)(:\w+)?", re.I)
ITEM_COLUMN = re.compile(
    r"((item|movie|product|book|article|artist|track|song)s?(_?ids?)?|iid|isbn)(:\w+)?", re.I
)
NUMBER = re.compile(r"[-+]?\d+(\.\d+)*(e[-+]?\d+)?", re.I)
# Cells that splitting at every separator would misread.
NO_USER = re.compile(r"^[,;|]+[^,;|\s]")
THOUSANDS = re.compile(r'[;"]\d{1,3}([, \xa0\u202f]\d{3})+([;"]|$)')
INNER_SPACE = re.compile(r'[^,;|"\s] +[^,;|"\s]')
IF_REAL = "Correct it, or set dataset.mixed_ids=true if it is meant that way"
EXPECTED = "lines of `user item item ...`, with no ratings or times"


class Line(NamedTuple):
    """It keeps no list of its fields: a million small strings cost more than splitting again."""

    file: Path
    number: int
    text: str
    spaced: str
    """With spaces for separators."""

    @property
    def fields(self) -> list[str]:
        return self.spaced.split()

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}, line {self.number}: {problem}")


def read_pairs(file: Path, notes: list[str], mixed_ids: bool) -> IdPairs:
    """What it skips is logged, and added to `notes`."""
    text = decode(file.read_bytes(), file)[0]
    both = zip(
        itertools.count(1), text.splitlines(), text.translate(SEPARATORS).splitlines(), strict=False
    )
    lines = [Line(file, *line) for line in both if line[2].strip()]
    users = [line.spaced.split(None, 1)[0] for line in lines]
    start = _heading_length(lines, users, mixed_ids)
    for line in lines[:start]:
        notes.append(f"Skipped line {line.number} of {file} as a heading: {line.text[:60]!r}")
        log.warning(notes[-1])
    lines, users, lengths = lines[start:], users[start:], []

    def items_of(line: Line) -> list[str]:
        own = line.spaced.split()[1:]
        lengths.append(len(own))
        return own

    items = Coded.of(chain.from_iterable(map(items_of, lines)))
    if not items.distinct:
        raise InputError(f"{file} holds no pairs; expected {EXPECTED}")
    uses = torch.bincount(items.codes).tolist()
    numeric_items = _mostly_numbers(items.distinct, uses)
    _refuse_misread_cells(lines, numeric_items, mixed_ids)
    _refuse_table(lines, lengths)
    if not mixed_ids and _mostly_numbers(users):
        _refuse_stray_text(lines, users, slice(1))
    if not mixed_ids and numeric_items:
        _refuse_stray_text(lines, items.distinct, slice(1, None))
    owners = Coded.of(compress(users, lengths))
    repeats = torch.tensor(list(filter(None, lengths)))
    return owners._replace(codes=owners.codes.repeat_interleave(repeats)), items


def _heading_length(lines: list[Line], users: list[str], mixed_ids: bool) -> int:
    """Counts what stands above the data: titles, where ids are numbers, and column names."""
    numeric = not mixed_ids and _mostly_numbers(users)
    start = 0
    while numeric and not NUMBER.match(lines[start].fields[0]):
        if len(fields := lines[start].fields) > 1 and all(map(str.isdecimal, fields[1:])):
            break  # data with a damaged user id, not a title
        start += 1
    for position, line in enumerate(lines[: start + 10]):
        first, second, *rest = [*line.fields, ""][: max(2, len(line.fields))]
        if ITEM_COLUMN.fullmatch(first) and USER_COLUMN.fullmatch(second):
            line.refuse("the user column must come first")
        if USER_COLUMN.fullmatch(first) and ITEM_COLUMN.fullmatch(second):
            if extra := [name for name in rest if not ITEM_COLUMN.match(name)]:
                line.refuse(f"this is a table with a column {extra[0]!r}; expected {EXPECTED}")
            start = max(start, position + 1)
    return start


def _refuse_misread_cells(lines: list[Line], numeric_items: bool, mixed_ids: bool) -> None:
    for line in lines:
        if line.spaced == line.text:
            continue
        if NO_USER.match(line.text):
            line.refuse("the first cell, the user, is empty")
        if not mixed_ids and THOUSANDS.search(line.text):
            line.refuse(f"an id has a thousands separator. {IF_REAL}")
        if not numeric_items and INNER_SPACE.search(line.text):
            line.refuse("a cell has a space in it, which an id in this format cannot have")


def _refuse_table(lines: list[Line], lengths: list[int]) -> None:
    """In `user item rating` rows, every rating would be taken for an item."""
    ((length, count),) = Counter(lengths).most_common(1)
    width = length + 1
    if width < 3 or count < 0.8 * len(lines):
        return
    users, items, *rest = (
        len(set(column))
        for column in zip(*(row.fields for row in lines if len(row.fields) == width), strict=True)
    )
    few_values = count >= 10 and min(rest) <= min(10, items / 3)
    if users < count or few_values:
        sign = "a column repeats a few values" if few_values else "users repeat"
        raise InputError(
            f"{lines[0].file} looks like a table: lines have {width} fields and {sign}. "
            f"Expected {EXPECTED}"
        )


def _refuse_stray_text(lines: list[Line], ids: list[str], column: slice) -> None:
    if _is_whole("".join(ids)):
        return
    for line in lines:
        for id_ in line.fields[column]:
            if not _is_whole(id_):
                line.refuse(f"{id_[:40]!r} is not a whole number, among numeric ids. {IF_REAL}")


def _is_whole(text: str) -> bool:
    return text.isascii() and text.isdecimal()


def _mostly_numbers(ids: list[str], uses: list[int] | None = None) -> bool:
    if _is_whole("".join(ids)):
        return True
    uses = uses or [1] * len(ids)
    return bool(ids) and 2 * sum(compress(uses, map(NUMBER.fullmatch, ids))) >= sum(uses)
