"""What a run measured, and its files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from torchrec_gnn.files import BREAKDOWN, HISTORY, METRICS, PER_USER, replacing, write_json


@dataclass(frozen=True)
class Result:
    metrics: dict[str, Any]
    """As in `metrics.json`."""
    history: list[dict[str, float]] = field(repr=False)
    """One row per epoch, as in `history.json`."""
    breakdown: dict[str, list[dict[str, Any]]] = field(repr=False)
    """Test recall by K, by user activity and by item popularity, as in `breakdown.json`."""
    per_user: dict[str, Any] = field(repr=False, compare=False)
    """Arrays of each tested user's metrics, as in `per_user.npz`."""

    def write(self, folder: Path) -> None:
        with replacing(folder / PER_USER) as file:
            np.savez(file, **self.per_user)
        write_json(self.breakdown, folder / BREAKDOWN)
        write_json(self.history, folder / HISTORY)
        write_json(self.metrics, folder / METRICS)  # last, as it marks the run finished
