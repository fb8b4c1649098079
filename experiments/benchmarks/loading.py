"""From a large log to a split data set, beside the time that DuckDB takes just to parse it."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd

from experiments.benchmarks.processes import peak_gigabytes, run_python
from experiments.benchmarks.timing import Row, race
from torchrec_gnn.data import read_log


def write_log(file: Path, rows: int) -> None:
    """20 rows per user and 100 per item, with long tails, in no order."""
    rng = np.random.default_rng(0)
    columns = {
        "user_id": (rng.random(rows) ** 2 * rows / 20).astype(int),
        "item_id": (rng.random(rows) ** 3 * rows / 100).astype(int),
        "rating": rng.integers(1, 6, rows),
        "timestamp": rng.integers(10**9, 2 * 10**9, rows),
    }
    duckdb.from_df(pd.DataFrame(columns)).write_csv(str(file))


def loading(options: argparse.Namespace) -> Iterator[Row]:
    for rows in options.rows:
        yield from _of_size(rows, options)


def _of_size(rows: int, options: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_log(file := Path(folder, "log.csv"), rows)

        def ours() -> None:
            with (
                tempfile.TemporaryDirectory() as cache,
                mock.patch.dict(os.environ, XDG_CACHE_HOME=cache),
            ):
                read_log(file)

        def parse() -> None:
            with duckdb.connect() as db:
                db.read_csv(str(file), all_varchar=True).create("rows")

        yield Row(
            "Load, split and cache", f"{rows:,} rows", "DuckDB, parsing", race(ours, parse, options)
        )
        memory = run_python("-m", __name__, file).output.strip()
        print(f"Loading {rows:,} rows peaks at {float(memory):.2f} GB.", file=sys.stderr)


if __name__ == "__main__":
    read_log(sys.argv[1], cache=False)
    print(peak_gigabytes())
