"""The weights that a run starts from."""

from pathlib import Path

import torch
from torch import nn

from torchrec_gnn.data import Dataset
from torchrec_gnn.errors import InputError
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.training.protocol import Protocol
from torchrec_gnn.training.saved import read_run

TABLES = ("user_embedding.weight", "item_embedding.weight")


@torch.no_grad()
def copy_tables(run: Path, model: GraphRecommender, dataset: Dataset, protocol: Protocol) -> None:
    """Gives the model the embedding tables of a finished run on the same data."""
    saved, problem = read_run(run), f"train.init_from={run}"
    if saved["recipe"]["data"]["fingerprint"] != dataset.fingerprint:
        raise InputError(f"{problem}: that run has other data or other splits")
    source = saved["recipe"]["protocol"]
    if source != "validation" and not source == protocol == "paper":
        raise InputError(
            f"{problem}: under protocol={source} it saw pairs that this run holds out; "
            "train it with protocol=validation"
        )
    tables: dict[str, nn.Parameter] = dict(model.named_parameters())
    names = [name for name in TABLES if name in tables]
    if not names:
        raise InputError(f"{problem}: {type(model).__name__} has no tables to start")
    for name in names:
        given, shape = saved["weights"].get(f"model.{name}"), tuple(tables[name].shape)
        if given is None or given.shape != shape:
            raise InputError(f"{problem}: that run has no {name} of shape {shape}")
        tables[name].copy_(given)
