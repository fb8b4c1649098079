"""The command's configs, for scripts that need the parts themselves."""

import functools
from importlib import resources
from typing import Any

from hydra import compose, initialize_config_module
from hydra.utils import get_object
from omegaconf import OmegaConf

from torchrec_gnn import fit
from torchrec_gnn.cli.schema import JobConfig, build, build_model
from torchrec_gnn.data import Dataset
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender


def options_of(group: str) -> list[str]:
    files = resources.files("torchrec_gnn.conf").joinpath(group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


@functools.cache
def trained_models() -> list[str]:
    return [
        name
        for name in options_of("model")
        if get_object(job(f"model={name}").model["_target_"]).has_vectors
    ]


def job(*overrides: str) -> JobConfig:
    with initialize_config_module("torchrec_gnn.conf", version_base="1.3"):
        config: Any = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
    return JobConfig(**config, choices={})


def choices(*overrides: str) -> dict[str, str | None]:
    with initialize_config_module("torchrec_gnn.conf", version_base="1.3"):
        return dict(compose("config", list(overrides), True).hydra.runtime.choices)


def train(
    config: JobConfig, dataset: Dataset, **options: Any
) -> tuple[GraphRecommender, Loss, dict[str, Any]]:
    """Fits the config to this data set. Returns the model, the loss and the metrics."""
    model, loss = build_model(config.model, dataset, config.device), build("loss", config.loss)
    settings = {
        key: getattr(config, key) for key in ("protocol", "seed", "device", "train", "eval")
    }
    result = fit(model, dataset, loss, build("sampler", config.sampler), **settings | options)
    return model, loss, result.metrics
