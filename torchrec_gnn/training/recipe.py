from dataclasses import dataclass
from typing import Any

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.settings import EvalSettings, TrainSettings


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a run's result."""

    dataset: Dataset
    model: GraphRecommender
    loss: Loss
    sampler: Sampler
    protocol: Protocol
    seed: int
    train: TrainSettings
    eval: EvalSettings

    def describe(self) -> dict[str, Any]:
        return {
            "model": self.model.describe(),
            "loss": self.loss.describe(),
            "sampler": self.sampler.describe(),
            "data": self.dataset.fingerprints,
            "protocol": self.protocol,
            "seed": self.seed,
            "train": self.train.model_dump(exclude={"resume", "init_from"}),
            "eval": self.eval.model_dump(),
        }
