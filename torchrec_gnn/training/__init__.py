"""The training loop, its checkpoints and its trackers."""

from torchrec_gnn.training.fit import fit
from torchrec_gnn.training.loop import Trainer
from torchrec_gnn.training.result import Result
from torchrec_gnn.training.saved import SavedRun, load_run
from torchrec_gnn.training.settings import EvalSettings, TrainSettings, WandbSettings
from torchrec_gnn.training.trackers import Tracker
from torchrec_gnn.training.wandb_tracker import WandbTracker

__all__ = [
    "EvalSettings",
    "Result",
    "SavedRun",
    "Tracker",
    "TrainSettings",
    "Trainer",
    "WandbSettings",
    "WandbTracker",
    "fit",
    "load_run",
]
