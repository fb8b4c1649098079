"""Files of ids. A list is read line by line, since an id may hold any separator."""

import re
from pathlib import Path
from typing import Any

from torchrec_gnn.data.text import decode
from torchrec_gnn.data.vocabulary import Coded, Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.pairs import Pairs

NOT_TEXT = ".bz2 .gz .ods .parquet .pq .xls .xlsm .xlsx .xz .zip .zst".split()
SAMPLE_CHARACTERS = 2**16


def read_lists(source: Any, side: str, known: Vocabulary, with_weights: bool = False) -> Pairs:
    """A data frame, or a file that is either one id of this `side` per line or a table."""
    text = None if hasattr(source, "columns") else _text_of(Path(source))
    if text is not None and not _is_table(_lines(text[:SAMPLE_CHARACTERS]), known):
        return Pairs(None, Coded.of(_ids(text, side, known)))
    from torchrec_gnn.serving.request_tables import read_table  # imports DuckDB

    return read_table(source, with_weights)


def read_users(path: Path, known: Vocabulary) -> list[str]:
    pairs = read_lists(path, "user", known)
    if pairs.users is not None:  # its lines would pass for unknown users
        raise InputError(f"{path} is a table of users and items; it should list one user per line")
    if not pairs.items.distinct:
        raise InputError(f"{path} lists no ids")
    return [pairs.items.distinct[code] for code in pairs.items.codes.tolist()]


def _text_of(path: Path) -> str | None:
    if path.suffix.lower() in NOT_TEXT:
        return None
    return decode(path.expanduser().read_bytes(), path)[0]


def _ids(text: str, side: str, known: Vocabulary) -> list[str]:
    """Less a header, as a data frame's one column has."""
    lines = _lines(text)
    has_header = lines and _is_name(lines[0], side) and known.find(lines[:1]) < 0
    return lines[1:] if has_header else lines


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _is_table(lines: list[str], known: Vocabulary) -> bool:
    if not lines or (known.find(lines) >= 0).any():
        return False
    whole = lines[:-1] or lines  # the sample may end within a line
    has_two_cells = all(len(line.split()) == 2 for line in whole)
    return has_two_cells or all(re.search(r"[,;|\t]|::", line.strip()) for line in whole[:2])


def _is_name(line: str, side: str) -> bool:
    return bool(re.fullmatch(rf'"?({side}s?|({side}[ _]?)?id)"?', line.strip(), re.IGNORECASE))
