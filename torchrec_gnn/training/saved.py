"""A finished run in one file, which needs neither the data nor the config that made it."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from torchrec_gnn.data import Dataset, Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import load_tensors, save_tensors
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.options import Described
from torchrec_gnn.training.folder import MODEL
from torchrec_gnn.training.protocol import plan

SPLITS = ("train", "valid", "test")


@dataclass(frozen=True)
class SavedRun:
    model: GraphRecommender
    """With the chosen weights, on the CPU, in evaluation mode."""
    loss: Loss
    """Its `ranking_score` is how the run ranks."""
    dataset: Dataset
    recipe: dict[str, Any]

    @torch.no_grad()
    def embed(self) -> dict[str, Tensor]:
        """The final vectors, on the graph that the model learnt from."""
        pairs = plan(self.dataset, self.recipe["protocol"]).final_train
        return self.model(self.dataset.graph(pairs))


def save_run(
    folder: Path, recipe: dict[str, Any], weights: dict[str, Tensor], dataset: Dataset
) -> None:
    data = {
        "name": dataset.name,
        "users": dataset.users.ids,
        "items": dataset.items.ids,
        "item_features": dataset.item_features,
        "valid_is_supplied": dataset.valid_is_supplied,
        **{split: getattr(dataset, split).int() for split in SPLITS},
    }
    save_tensors({"recipe": recipe, "weights": weights, "dataset": data}, folder / MODEL)


def read_run(folder: str | Path) -> dict[str, Any]:
    path = Path(folder).expanduser() / MODEL
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {MODEL}")
    return load_tensors(path)


def load_run(folder: str | Path, trust: bool = False) -> SavedRun:
    """Opens a finished run. Classes from outside this package are imported only with `trust`."""
    saved = read_run(folder)
    recipe, data = saved["recipe"], saved["dataset"]
    model, loss = (_rebuild(recipe[part], trust) for part in ("model", "loss"))
    nn.ModuleDict({"model": model, "loss": loss}).eval().load_state_dict(saved["weights"])
    data |= {side: Vocabulary(data[side]) for side in ("users", "items")}
    data |= {split: data[split].long() for split in SPLITS}
    return SavedRun(model, loss, Dataset(**data), recipe)


def _rebuild(description: Any, trust: bool) -> Any:
    """The inverse of `Described.describe`."""
    if not (isinstance(description, dict) and "_target_" in description):
        return description
    options = {key: _rebuild(value, trust) for key, value in description.items()}
    target = options.pop("_target_")
    if not (trust or target.startswith("torchrec_gnn.")):
        raise InputError(f"this run uses {target}; pass trust=True to allow importing it")
    module, _, name = target.rpartition(".")
    try:
        cls = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"this run uses {target}, which cannot be imported: {error}") from None
    if not (isinstance(cls, type) and issubclass(cls, Described)):
        raise InputError(f"this run names {target}, which is not a model, loss or score")
    return cls(**options)
