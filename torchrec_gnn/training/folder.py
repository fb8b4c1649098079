"""A run's folder: when it gets a checkpoint, and whether one can be resumed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torchrec_gnn.claim import LOCK, RESULTS
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import CHECKPOINT
from torchrec_gnn.options import LATER_SETTINGS, flat
from torchrec_gnn.reporting.jobs import has_config
from torchrec_gnn.tensor_files import load_tensors, save_tensors

MAX_SAVING_SHARE = 0.05  # of the run's time
FREE_ON_RESUME = {"train.epochs", "train.patience"}


def died_before_saving(run: Path) -> bool:
    folder = run.expanduser()
    has_begun = (folder / LOCK).exists() or has_config(folder)
    return has_begun and not any((folder / name).exists() for name in RESULTS)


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
    if {before["protocol"], now["protocol"]} == {"validation", "final"}:  # the same until the test
        del before["protocol"]
    for key in before:
        if key not in FREE_ON_RESUME and before[key] != now.get(key, before[key]):
            raise InputError(
                f"cannot resume {run}: it has {key}={before[key]}, not {now[key]}. "
                f"Of the recipe, only {' and '.join(sorted(FREE_ON_RESUME))} may change"
            )
