"""Who may write to a run's folder. The command asks before it has imported torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import CHECKPOINT, HISTORY, METRICS, MODEL

RESULTS, LOCK = (METRICS, MODEL, CHECKPOINT, HISTORY), ".lock"


@contextmanager
def claim(folder: Path, resume: Path | None) -> Iterator[None]:
    """Holds the folder for one run. It must not have another's results, unless to continue them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the run folder: {error}") from None
    lock = filelock.FileLock(folder.resolve() / LOCK, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    try:
        held = [name for name in RESULTS if (folder / name).exists()]
        if held and not (resume and resume.expanduser().resolve() == folder.resolve()):
            raise InputError(
                f"{folder} already holds a run ({held[0]}). "
                f"Choose another folder, or continue that run with train.resume={folder}"
            )
        yield
    finally:
        lock.release()
