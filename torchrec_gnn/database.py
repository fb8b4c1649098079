"""DuckDB, set up to be safe with users' files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from torchrec_gnn.errors import InputError


@contextmanager
def database(scratch: str, task: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """An empty database that fetches no extensions, and whose failures name the task."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": scratch,
        "pandas_analyze_sample": 0,  # or a column of mixed objects would turn "007" into 7
    }
    with duckdb.connect(config=config) as db:
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        try:
            yield db
        except duckdb.Error as error:
            cause = str(error).split("\n")[0].replace(f"{scratch}/", "")
            raise InputError(f"cannot {task}: {cause}") from None


def set_variable(
    db: duckdb.DuckDBPyConnection, name: str, value: str | Sequence[str] | dict
) -> None:
    """For `getvariable(name)`, which is how text reaches a query."""
    db.execute(f"SET VARIABLE {name} = ?", [value])
