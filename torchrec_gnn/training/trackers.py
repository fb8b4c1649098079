"""Where a run's numbers go while it trains."""

from pathlib import Path
from typing import Any


class Tracker:
    """Tracks nothing. Subclass it to send a run's numbers somewhere."""

    def start(self, recipe: dict[str, Any]) -> None:
        """Called once everything has been checked, just before training."""

    def log(self, row: dict[str, float]) -> None:
        """One epoch's numbers, `epoch` among them."""

    def log_breakdown(self, tables: dict[str, list[dict[str, Any]]]) -> None:
        """The test's recall by K, activity and popularity, just before a successful `finish`."""

    def finish(self, metrics: dict[str, Any] | None, model_file: Path | None) -> None:
        """Called once if `start` was; `metrics` is None if the run failed."""
