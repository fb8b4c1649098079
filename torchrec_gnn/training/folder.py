"""A run's folder: who may write to it, and when it gets a checkpoint."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import CHECKPOINT, HISTORY, METRICS, MODEL
from torchrec_gnn.options import LATER_SETTINGS, flat
from torchrec_gnn.tensor_files import load_tensors, save_tensors

RESULTS, LOCK = (METRICS, MODEL, CHECKPOINT, HISTORY), ".lock"

MAX_SAVING_SHARE = 0.05  # of the run's time
FREE_ON_RESUME = {"train.epochs", "train.patience"}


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


def died_before_saving(run: Path) -> bool:
    folder = run.expanduser()
    return (folder / LOCK).exists() and not any((folder / name).exists() for name in RESULTS)


class Checkpoints:
    """Saves after every epoch, or less often where epochs are so short that it would slow them."""

    def __init__(self, folder: Path | None, recipe: dict[str, Any]) -> None:
        self.folder, self.recipe = folder, recipe
        self._next_due = 0.0

    def save(self, state: Callable[[], dict[str, Any]], force: bool = False) -> None:
        start = time.monotonic()
        if self.folder is not None and (force or start >= self._next_due):
            save_tensors({"recipe": self.recipe, **state()}, self.folder / CHECKPOINT)
            self._next_due = start + (time.monotonic() - start) / MAX_SAVING_SHARE

    def load(self, run: Path) -> dict[str, Any]:
        """The state of `run`, which must have been following the same recipe."""
        path = run.expanduser() / CHECKPOINT
        if not path.is_file():
            raise InputError(f"train.resume={run}: that is not a folder with a {CHECKPOINT}")
        state = load_tensors(path)
        check_same_recipe(run, state.pop("recipe"), self.recipe)
        return state


def check_same_recipe(run: Path, saved: dict[str, Any], recipe: dict[str, Any]) -> None:
    before, now = LATER_SETTINGS | flat(saved), flat(recipe)
    for key in before:
        if key not in FREE_ON_RESUME and before[key] != now.get(key, before[key]):
            raise InputError(
                f"cannot resume {run}: it has {key}={before[key]}, not {now[key]}. "
                f"Of the recipe, only {' and '.join(sorted(FREE_ON_RESUME))} may change"
            )
