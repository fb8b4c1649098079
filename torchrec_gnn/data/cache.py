"""Prepared data sets, kept by content and options so that a sweep parses once."""

import contextlib
import functools
import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import platformdirs
import xxhash

from torchrec_gnn.data.dataset import SORTED, Dataset
from torchrec_gnn.data.stored import from_plain, to_plain
from torchrec_gnn.errors import InputError
from torchrec_gnn.ops.sparse import Compressed
from torchrec_gnn.tensor_files import load_tensors, save_tensors

log = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2 * 2**30


def cached(files: list[Path], options: Any, build: Callable[[], Dataset]) -> Dataset:
    """What `build` makes of these files. It should log its notes, as they are here if it is spared.

    A cache that cannot be used only costs time.
    """
    try:
        folder = platformdirs.user_cache_path("torchrec_gnn") / "prepared"
    except RuntimeError:  # a user without a home, as in a container
        return build()
    stamps = [_stamp(file) for file in files]
    key = json.dumps([[_digest(file) for file in files], options, _code()])
    entry = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.pt"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, InputError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' interactions
            stack.enter_context(filelock.FileLock(entry.with_suffix(".lock")))
            dataset = _mapped(entry)
            entry.touch()
            for note in f"Using the prepared data in {entry}", *dataset.notes:
                log.info(note)
            return dataset
        dataset = build()
        if stamps == [_stamp(file) for file in files]:  # or it is not what was hashed
            with contextlib.suppress(OSError, InputError):
                pattern = dataset.graph_on("cpu", dataset.train).interactions
                sides = [list(side.compressed) for side in (pattern, pattern.transposed)]
                content = {"dataset": to_plain(dataset, as_used=True), "sorted": sides}
                save_tensors(content, entry, durable=False)
                _evict(folder)
                dataset = _mapped(entry, is_new=True)
        return dataset


def _mapped(entry: Path, is_new: bool = False) -> Dataset:
    """Jobs on the same data then share one copy of its pairs, and of the training graph."""
    stored = load_tensors(entry, mapped=True, verify=not is_new)
    dataset = from_plain(stored["dataset"])
    SORTED[dataset.train] = [Compressed(*side) for side in stored["sorted"]]
    return dataset


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


@functools.cache
def _code() -> list[str]:
    """Any change to the readers makes old entries stale."""
    return [_digest(file) for file in sorted(Path(__file__).parent.rglob("*.py"))]


def _evict(folder: Path) -> None:
    """Keeps the newest entry, and as many of the others as fit."""
    total = 0
    for entry in sorted(folder.glob("*.pt"), key=lambda entry: _stamp(entry)[1], reverse=True)[1:]:
        if (total := total + _stamp(entry)[0]) > MAX_CACHE_BYTES:
            entry.unlink()
            entry.with_suffix(".lock").unlink(missing_ok=True)
