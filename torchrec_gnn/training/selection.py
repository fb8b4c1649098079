"""Choosing the best epoch, and knowing when to stop."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor


def monitored(metrics: dict[str, Any], monitor: str, prefix: str = "") -> float:
    return sum(metrics[prefix + name] for name in monitor.split("+"))


@dataclass
class Selection:
    """The best evaluation so far. An equal one does not replace it."""

    monitor: str
    epoch: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    path: list[int] = field(default_factory=list)
    """How training got there; see `Trainer.path`."""
    evaluations_since: int = 0

    def consider(self, epoch: int, metrics: dict[str, float]) -> bool:
        """Whether this is the new best. If so, the caller fills in `weights` and `path`."""
        if self.metrics and monitored(metrics, self.monitor) <= monitored(
            self.metrics, self.monitor
        ):
            self.evaluations_since += 1
            return False
        self.epoch, self.metrics, self.evaluations_since = epoch, metrics, 0
        return True

    def is_settled(self, patience: int | None) -> bool:
        return patience is not None and self.evaluations_since >= patience
