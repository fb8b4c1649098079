"""What `fit` trains with where its caller does not say."""

from typing import Any

from torchrec_gnn.losses import BPR, HistorySoftmax, Loss
from torchrec_gnn.models import CosineGCN, GraphRecommender
from torchrec_gnn.samplers import Sampler, SharedPopularitySampler, UniformSampler
from torchrec_gnn.samplers.base import EpochScheme
from torchrec_gnn.training.settings import TrainSettings

HISTORY_SCHEDULE: dict[str, Any] = {"epochs": 100, "patience": 2, "lr": 0.03, "lr_decay": 0.95}


def completed(
    model: GraphRecommender, loss: Loss | None, sampler: Sampler | None, train: TrainSettings | None
) -> tuple[Loss, Sampler, TrainSettings]:
    loss = loss or (HistorySoftmax() if isinstance(model, CosineGCN) else BPR())
    train = train or TrainSettings()
    by_history = isinstance(loss, HistorySoftmax)
    epoch: EpochScheme = "each_user" if by_history else "user"
    if sampler is None and isinstance(model, CosineGCN):
        sampler = SharedPopularitySampler("auto" if by_history else 500, epoch)
    if by_history:
        train = TrainSettings(**HISTORY_SCHEDULE | train.model_dump(exclude_unset=True))
    return loss, sampler or UniformSampler(8 if by_history else 1, epoch), train
