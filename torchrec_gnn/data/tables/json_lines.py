"""JSON objects as rows. Left to choose types, DuckDB would respell ids that look like dates."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb

from torchrec_gnn.data.tables.table import NOT_ONE_ID, SAMPLE_ROWS, Table
from torchrec_gnn.database import set_variable
from torchrec_gnn.errors import InputError

AS_TEXT = r"""if(
    json_type({0}) = 'DOUBLE', nullif(regexp_replace({0}, '\.0$', ''), 'NaN'), {0} ->> '$'
)"""
KEYS = """SELECT json_keys(json)
    FROM read_json_objects(getvariable('file'), format = 'auto') LIMIT 20480"""


class JsonTable(Table):
    def __init__(self, db: duckdb.DuckDBPyConnection, name: str, file: Path) -> None:
        self.name, self.file = name, file
        with self._naming_the_line():
            records = db.execute(KEYS).fetchall()
        # To DuckDB, names that differ only in case are the same.
        keys = {key.lower(): key for (own,) in records for key in own or () if key}
        if not keys:
            raise InputError(f"{name} should hold a JSON object for each row, and has none")
        set_variable(db, "keys", dict.fromkeys(keys.values(), "JSON"))
        super().__init__(db, name, "read_json(getvariable('file'), columns = getvariable('keys'))")

    def load(self, positions: Mapping[str, int]) -> None:
        with self._naming_the_line():
            self._copy(positions)
        json_as_text(self, list(positions))

    def lists(self) -> list[int]:
        top = f"(FROM {self.source} LIMIT {SAMPLE_ROWS})"
        with self._naming_the_line():
            found = self.db.execute(f"SELECT bool_or(json_type(COLUMNS(*)) = 'ARRAY') FROM {top}")
            return [n for n, is_list in enumerate(found.fetchall()[0]) if is_list]

    @contextmanager
    def _naming_the_line(self) -> Iterator[None]:
        """DuckDB counts records, and not always rightly."""
        try:
            yield
        except duckdb.InvalidInputException:
            text, end, decoder = self.file.read_text("utf-8"), 0, json.JSONDecoder()
            try:
                while (start := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
                    end = decoder.raw_decode(text, start)[1]
            except json.JSONDecodeError as error:
                problem = f"line {error.lineno:,} is not JSON. {error.msg}"
                raise InputError(f"cannot read {self.name}: {problem}") from None
            raise


def json_as_text(table: Table, columns: list[str]) -> None:
    """For `rows` of JSON values."""
    for ids in sorted({"user_", "item_"}.intersection(columns)):
        table.refuse_where(f"json_type({ids}) IN ('ARRAY', 'OBJECT')", ids, NOT_ONE_ID)
    texts = ", ".join(f"{AS_TEXT.format(column)} AS {column}" for column in columns)
    table.db.execute(f"CREATE OR REPLACE TABLE rows AS SELECT {texts} FROM rows")


def python_as_json(text: str, name: object) -> str:
    """For dicts as Python prints them, one to a line or in a list. Nothing is executed."""
    lines = [text] if text.lstrip().startswith("[") else text.split("\n")
    for number, line in enumerate(lines):
        try:
            lines[number] = line.strip() and json.dumps(
                ast.literal_eval(line.strip()), default=str, skipkeys=True
            )
        except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
            raise InputError(
                f"{name}, line {number + 1:,}: this is Python and not JSON, and it holds more than "
                "plain values or is cut off. Write each row with json.dumps"
            ) from None
    return "\n".join(lines)
