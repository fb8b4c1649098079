"""The names in a run's folder, and files that are either whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from torchrec_gnn.errors import DamagedError, InputError

MODEL, CHECKPOINT = "model.pt", "checkpoint.pt"
METRICS, HISTORY = "metrics.json", "history.json"
BREAKDOWN, PER_USER = "breakdown.json", "per_user.npz"
CONFIG, JOB, LOG = "config.yaml", "job.json", "train.log"
CONFIG_HEADER = b"# The config of a torchrec-gnn run.\n"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Writes beside `path`, which keeps its old content until the new is wholly written.

    If it is not `durable`, a power cut may damage it.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:  # `torch.save` wraps a failed write in the latter
        raise InputError(f"could not write {path}: {error.__context__ or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_json(content: Any, path: Path) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(f"{path} is damaged: {error}") from None
