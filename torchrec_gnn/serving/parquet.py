"""Parquet files, written whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from torchrec_gnn.database import database
from torchrec_gnn.files import replacing


def write_parquet(frames: Iterable[pd.DataFrame], path: Path, columns: str = "*") -> None:
    """The frames' rows, one after another. `columns` is what to select of them."""
    with tempfile.TemporaryDirectory() as scratch, database(scratch, f"write {path}") as db:
        for number, frame in enumerate(frames):
            db.register("frame", frame)
            start = "INSERT INTO rows" if number else "CREATE TABLE rows AS"
            db.execute(f"{start} SELECT {columns} FROM frame")
        db.table("rows").write_parquet(written := f"{scratch}/rows.parquet")
        with replacing(path) as file, Path(written).open("rb") as content:
            shutil.copyfileobj(content, file)
