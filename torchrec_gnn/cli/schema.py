"""Checks a job's config, and builds the parts that it names."""

import inspect
from typing import Any, Literal

from hydra.utils import get_object

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol
from torchrec_gnn.errors import InputError
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.options import Folder, OptionError, Seed, Settings, unknown_option
from torchrec_gnn.training import EvalSettings, TrainSettings, WandbSettings


class JobConfig(Settings):
    """The schema of each of the four parts is the signature of its `_target_`; see `build`."""

    dataset: dict[str, Any]
    sampler: dict[str, Any]
    model: dict[str, Any]
    loss: dict[str, Any]
    suggested: dict[str, Any]
    """What the loss's config offers to the others', by interpolation."""
    choices: dict[str, str | None]
    data_root: Folder | None
    protocol: Protocol | Literal["auto"]
    seed: Seed
    device: str
    trust: bool = False
    train: TrainSettings
    eval: EvalSettings
    wandb: WandbSettings

    @property
    def model_name(self) -> str:
        return str(self.model.get("_target_")).rpartition(".")[2].lower()


def build_model(
    options: dict[str, Any], dataset: Dataset, device: str = "auto"
) -> GraphRecommender:
    sizes = {name: getattr(dataset, name) for name in ("num_users", "num_items", "num_features")}
    return build("model", options, **sizes, fits_on=device)


def build(group: str, options: dict[str, Any], **facts: Any) -> Any:
    """Calls `options["_target_"]` with the other options, and the `facts` that it asks for."""
    options = dict(options)
    path = options.pop("_target_", None)
    try:
        target = get_object(str(path))
    except (ImportError, ValueError) as error:
        raise InputError(f"{group}._target_={path} cannot be imported: {error}") from None
    parameters = inspect.signature(target).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for name, value in options.items():
        if name not in parameters and not takes_any:
            raise InputError(f"{group}.{unknown_option(name, parameters.keys() - facts.keys())}")
        if isinstance(value, dict) and "_target_" in value:
            options[name] = build(f"{group}.{name}", value)
    try:
        return target(**{key: facts[key] for key in facts if key in parameters} | options)
    except OptionError as error:
        raise InputError(f"{group}.{error}") from None
