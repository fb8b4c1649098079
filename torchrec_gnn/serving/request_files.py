"""Files of ids. A list is read line by line, since an id may hold any separator."""

import re
from pathlib import Path
from typing import Any

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.text import decode
from torchrec_gnn.data.vocabulary import Coded, Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.ids import as_known, vocabulary
from torchrec_gnn.serving.pairs import Pairs

NOT_TEXT = ".bz2 .gz .ods .parquet .pq .xls .xlsm .xlsx .xz .zip .zst".split()
SAMPLE_LINES = 200


def read_lists(source: Any, side: str, dataset: Dataset, with_weights: bool = False) -> Pairs:
    """A data frame, or a file that is either one id of this `side` per line or a table."""
    if not (hasattr(source, "columns") or Path(source).suffix.lower() in NOT_TEXT):
        text, known = (
            decode(Path(source).expanduser().read_bytes(), source)[0],
            vocabulary(dataset, side),
        )
        lines = [line for line in text.splitlines() if line.strip()]
        if not _is_table(lines[:SAMPLE_LINES], side, dataset):
            has_header = lines and _unknown(lines[:1], known) and _has_name(lines[:1], side)
            return Pairs(None, as_known(Coded.of(lines[1:] if has_header else lines), known))
    from torchrec_gnn.serving.request_tables import read_table  # imports DuckDB

    return read_table(source, dataset, side, with_weights)


def read_users(path: Path, dataset: Dataset) -> list[str]:
    pairs = read_lists(path, "user", dataset)
    if pairs.users is not None:  # its lines would pass for unknown users
        raise InputError(f"{path} is a table of users and items; it should list one user per line")
    if not pairs.items.distinct:
        raise InputError(f"{path} lists no ids")
    return [pairs.items.distinct[code] for code in pairs.items.codes.tolist()]


def _is_table(lines: list[str], side: str, dataset: Dataset) -> bool:
    """Whether more lines hold an id or a column's name among other cells than are an id."""
    known, lines = vocabulary(dataset, side), list(dict.fromkeys(lines))
    rows = [re.findall(r'[^\s,;|:{}"]+', line) for line in _unknown(lines, known)]
    telling = [
        cells
        for cells in rows
        if len(cells) > 1
        if any(len(_unknown(cells, ids)) < len({*cells}) for ids in (dataset.users, dataset.items))
        or (_has_name(cells, side) and not _has_name([" ".join(cells)], side))
    ]
    return len(telling) > len(lines) - len(rows)


def _unknown(ids: list[str], known: Vocabulary) -> list[str]:
    ids = as_known(Coded.of(ids), known).distinct
    return [id_ for id_, place in zip(ids, known.find(ids).tolist(), strict=True) if place < 0]


def _has_name(cells: list[str], side: str) -> bool:
    from torchrec_gnn.data.tables.columns import simplified, usual  # imports DuckDB

    return bool(usual(cells, side)) or "id" in map(simplified, cells)
