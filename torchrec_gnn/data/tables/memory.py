"""Data frames, SciPy matrices and PyG graphs as tables."""

from typing import Any

import duckdb
import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph, find_edges


def table_in_memory(db: duckdb.DuckDBPyConnection, name: str, source: Any) -> Table:
    if isinstance(source, HeteroData):
        source = _edges(source)
    elif hasattr(source, "tocoo"):
        matrix = source.tocoo()
        entries = pd.DataFrame({"user": matrix.row, "item": matrix.col, "rating": matrix.data})
        source = entries[matrix.data != 0]
    has_header = True
    if isinstance(source, pd.DataFrame):
        has_header = list(source.columns) != list(range(source.shape[1]))
        if has_header and any(source.index.names):
            source = source.reset_index(allow_duplicates=True)
        source = source.rename(columns=str).infer_objects()
    elif not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"{name} is no path, data frame, SciPy matrix or HeteroData")
    db.register("given", source)
    table = Table(db, name, "given")
    table.has_header = has_header
    return table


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
