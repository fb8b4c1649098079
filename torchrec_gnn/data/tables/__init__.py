"""Users' tables, from files or memory. DuckDB holds the rows; their text never enters a query."""

from torchrec_gnn.data.tables.sources import open_table
from torchrec_gnn.data.tables.table import Table

__all__ = ["Table", "open_table"]
