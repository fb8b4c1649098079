"""What every format looks like once it is open."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import duckdb

from torchrec_gnn.errors import InputError

MAX_ROWS, SAMPLE_ROWS = 500_000_000, 200
AS_INTEGER = """if(
    try_cast({0} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {0}, try_cast({0} AS BIGINT), error('')
)"""
AS_DOUBLE = "{}::DOUBLE"
NOT_ONE_ID = "is not one id; give each pair a row"


class Table:
    """The named columns of a query. `load` copies those that are wanted into the table `rows`.

    Args:
        name: What messages call it.
        source: What follows FROM. It may refer to the variable `file`.
        columns: Their names, or without a header the first row. By default, those of `source`.
    """

    has_header = True
    is_matrix = False
    """Whether its rows are a matrix's entries or a graph's edges, and so surely pairs."""
    sample: Sequence[Sequence[str]] = ()
    """The first rows, where all cells are text."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        name: str,
        source: str,
        columns: list[str] | None = None,
    ) -> None:
        self.db, self.name, self.source = db, name, source
        self.casts: dict[int, str] = {}
        self.notes: list[str] = []
        """What the user should hear about how it was read."""
        self.columns = db.sql(f"FROM {source}").columns if columns is None else columns

    def load(self, positions: Mapping[str, int]) -> None:
        """The keys name the columns of `rows`."""
        if (count := self.value(f"SELECT count(*) FROM {self.source}")) > MAX_ROWS:
            raise InputError(f"{self.name} has {count:,} rows, and the limit is {MAX_ROWS:,}")
        self._copy(positions)

    def prefer_numbers(self, ids: Collection[int], others: Collection[int]) -> None:
        """Has `load` store these columns of text as numbers, which join faster, if all cells are.

        Ids become integers only where that keeps their spelling.
        """
        casts = dict.fromkeys(others, AS_DOUBLE) | dict.fromkeys(ids, AS_INTEGER)
        for n, cells in enumerate(zip(*self.sample, strict=False)):
            if n in casts and all(re.fullmatch(r"-?\d*", cell) for cell in cells):
                self.casts[n] = casts[n]

    def head(self) -> list[list[str]]:
        """The first cells of each column, as text."""
        rows: Sequence[Sequence[str | None]] = self.sample
        if not rows:
            with suppress(duckdb.Error):  # a column that is not used may hold anything
                query = f"SELECT COLUMNS(*)::VARCHAR FROM {self.source} LIMIT {SAMPLE_ROWS}"
                rows = self.db.execute(query).fetchall()
        return [[row[n] or "" for row in rows if row[n:]] for n in range(len(self.columns))]

    def lists(self) -> list[int]:
        """The columns whose cells are lists."""
        if self.sample:
            return []
        kinds = self.db.execute(f"DESCRIBE FROM {self.source}").fetchall()
        return [n for n, (_, kind, *_) in enumerate(kinds) if kind.endswith("]")]

    def place(self, row: int) -> str:
        """Where the user finds this row of `rows`."""
        return f"row {row + 1:,}"

    def label(self, position: int) -> str:
        return repr(self.columns[position]) if self.has_header else f"column {position}"

    def value(self, query: str, *parameters: Any) -> Any:
        """The first cell of the answer, or None if it is empty."""
        row = self.db.execute(query, parameters).fetchone()
        return row and row[0]

    def type_of(self, column: str) -> str:
        return self.value(f"SELECT column_type FROM (DESCRIBE SELECT {column} FROM rows)")

    def refuse_where(self, condition: str, column: str, problem: str) -> None:
        """Refuses the first row that meets the condition. `problem` follows its cell."""
        row = self.value(f"SELECT min(rowid) FROM rows WHERE {condition}")
        if row is not None:
            cell = self.value(f"SELECT {column}::VARCHAR FROM rows WHERE rowid = ?", row)
            self.refuse(
                self.place(row),
                f"the {column.replace('_', ' ').strip()} {(cell or '')[:60]!r} {problem}",
            )

    def refuse_repeats(self, column: str, problem: str) -> None:
        repeats = f"SELECT {column} FROM rows GROUP BY ALL HAVING count(*) > 1"
        self.refuse_where(f"{column} IN ({repeats})", column, problem)

    def refuse(self, place: str, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, {place}: {problem}")

    def _copy(self, positions: Mapping[str, int]) -> None:
        wanted = ", ".join(
            f"{self.casts.get(n, '{}').format(f'#{n + 1}')} AS {name}"
            for name, n in positions.items()
        )
        try:
            self.db.execute(f"CREATE OR REPLACE TABLE rows AS SELECT {wanted} FROM {self.source}")
        except duckdb.InvalidInputException, duckdb.ConversionException:
            if not self.casts:
                raise
            self.casts = {}
            self._copy(positions)
