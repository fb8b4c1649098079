"""Data frames, SciPy matrices and PyG graphs as tables."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from torch_geometric.data import HeteroData

from torchrec_gnn.data.tables.table import NOT_ONE_ID, SAMPLE_ROWS, Table
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph, find_edges

COLLECTIONS = list, tuple, set, frozenset, np.ndarray


def table_in_memory(db: duckdb.DuckDBPyConnection, name: str, source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        return FrameTable(db, name, source)
    if isinstance(source, HeteroData) or hasattr(source, "tocoo"):
        entries = _edges(source) if isinstance(source, HeteroData) else _entries(source)
        table = FrameTable(db, name, entries)
        table.is_matrix = True
        return table
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"{name} is no path, data frame, SciPy matrix or HeteroData")
    db.register("given", source)
    return Table(db, name, "given")


class FrameTable(Table):
    """DuckDB sees only the columns that are loaded, so the others may hold anything."""

    def __init__(self, db: duckdb.DuckDBPyConnection, name: str, frame: pd.DataFrame) -> None:
        self.has_header = list(frame.columns) != list(range(frame.shape[1]))
        if self.has_header and any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self.frame = frame
        names = list(map(str, frame.columns))
        if not self.has_header and len(frame):  # as for a file, the first row stands in
            names = [_as_text(cell) or "" for cell in next(frame.itertuples(index=False))]
        super().__init__(db, name, "given", names)

    def load(self, positions: Mapping[str, int]) -> None:
        given = {
            name: self.frame.iloc[:, n].reset_index(drop=True) for name, n in positions.items()
        }
        self.db.register(
            "given", pd.DataFrame({n: _plain(c) for n, c in given.items()}, copy=False)
        )
        super().load({name: n for n, name in enumerate(positions)})
        for ids in sorted(positions.keys() & {"user_", "item_"}):
            if given[ids].dtype == object and infer_dtype(given[ids]).startswith("mixed"):
                for row, cell in enumerate(given[ids]):
                    if isinstance(cell, (*COLLECTIONS, dict)):
                        self.refuse_where(f"rowid = {row}", ids, NOT_ONE_ID)

    def head(self) -> list[list[str]]:
        return [[*map(str, cells)] for _, cells in self.frame.head(SAMPLE_ROWS).items()]

    def lists(self) -> list[int]:
        objects = [n for n, kind in enumerate(self.frame.dtypes) if kind == object]  # noqa: E721
        top = self.frame.head(SAMPLE_ROWS)
        return [n for n in objects if any(isinstance(c, COLLECTIONS) for c in top.iloc[:, n])]


def _plain(column: pd.Series) -> pd.Series:
    """In a type that DuckDB reads, and with all that pandas takes for missing as NULL."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype != "str":
        column = column.astype(object)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    # Beside a gap, whole numbers would become floats, and large ones be rounded.
    if column.dtype == object and "integer" not in infer_dtype(column):
        column = column.infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "biufmM" or isinstance(
        column.dtype, pd.StringDtype | pd.CategoricalDtype
    ):
        return column
    column = column.astype(object)
    return pd.Series(list(map(_as_text, column.where(column.notna(), None))), dtype=object)


def _as_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, (*COLLECTIONS, dict)):
        return json.dumps(cell, default=_for_json, skipkeys=True)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    is_whole = isinstance(cell, float | np.floating) and abs(float(cell)) < 2**53 and cell % 1 == 0
    is_whole |= isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell)
    return str(int(cell) if is_whole else cell)


def _for_json(cell: Any) -> Any:
    if isinstance(cell, COLLECTIONS):
        return list(cell)
    return None if pd.isna(cell) else _as_text(cell)


def _entries(matrix: Any) -> pd.DataFrame:
    matrix = matrix.tocoo()
    entries = pd.DataFrame({"user": matrix.row, "item": matrix.col, "rating": matrix.data})
    return entries[(matrix.data != 0) & entries["rating"].notna()]


def node_ids(data: HeteroData, node_type: str) -> np.ndarray:
    """The `ids` of the nodes, or else their positions."""
    store = data[node_type]
    return np.asarray(store["ids"]) if "ids" in store else np.arange(store.num_nodes)


def _edges(data: HeteroData) -> pd.DataFrame:
    """One direction's edges, with any attributes that have a number for each."""
    edge_type, user, item = find_edges(data)
    pattern = Graph.of(data).to_users.pattern
    columns = {
        "user": node_ids(data, user)[pattern.row.cpu().numpy()],
        "item": node_ids(data, item)[pattern.col.cpu().numpy()],
    }
    for key, values in data[edge_type].items():
        if getattr(values, "shape", None) == (len(pattern),):
            columns[key] = np.array(values.tolist())
    return pd.DataFrame(columns)
