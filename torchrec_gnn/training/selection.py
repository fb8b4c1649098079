"""Choosing the best epoch, and knowing when to stop."""

from dataclasses import dataclass, field

from torch import Tensor


@dataclass
class Selection:
    """The best evaluation so far. An equal one does not replace it."""

    monitor: str
    epoch: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    evaluations_since: int = 0

    def consider(self, epoch: int, metrics: dict[str, float], weights: dict[str, Tensor]) -> None:
        if not self.metrics or metrics[self.monitor] > self.metrics[self.monitor]:
            self.epoch, self.metrics, self.weights = epoch, metrics, weights
            self.evaluations_since = 0
        else:
            self.evaluations_since += 1

    def is_settled(self, patience: int | None) -> bool:
        return patience is not None and self.evaluations_since >= patience
