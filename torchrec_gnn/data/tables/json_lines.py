"""JSON objects as rows. Left to choose types, DuckDB would respell ids that look like dates."""

from collections.abc import Mapping

import duckdb

from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.database import set_variable

AS_TEXT = r"if(json_type({0}) = 'DOUBLE', regexp_replace({0}, '\.0$', ''), {0} ->> '$') AS {0}"


class JsonTable(Table):
    def __init__(self, db: duckdb.DuckDBPyConnection, name: str) -> None:
        keys = db.sql("FROM read_json(getvariable('file'), records = true, maximum_depth = 1)")
        set_variable(db, "keys", dict.fromkeys(keys.columns, "JSON"))
        super().__init__(db, name, "read_json(getvariable('file'), columns = getvariable('keys'))")

    def load(self, positions: Mapping[str, int]) -> None:
        self._copy(positions)
        for ids in sorted(positions.keys() & {"user_", "item_"}):
            nested = f"json_type({ids}) IN ('ARRAY', 'OBJECT')"
            self.refuse_where(nested, ids, "is not one id; give each pair a row")
        texts = ", ".join(map(AS_TEXT.format, positions))
        self.db.execute(f"CREATE OR REPLACE TABLE rows AS SELECT {texts} FROM rows")
