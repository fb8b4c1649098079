"""A run's own record of its config, and how a resumed run inherits it."""

from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing

CONFIG = "config.yaml"
HEADER = b"# The config of a torchrec-gnn run.\n"
GROUPS = ("dataset", "sampler", "loss", "model", "experiment")
PATHS = ("data_root", "dataset.path", "dataset.root", "train.init_from")


def job_config(composed: DictConfig) -> dict[str, Any]:
    """The config as plain values. With `train.resume`, it is that run's, plus the overrides."""
    chosen = HydraConfig.get().runtime.choices
    choices = {group: chosen.get(group) for group in GROUPS}
    config = _resolved(composed, strict=False) | {"choices": choices}
    if (resume := OmegaConf.select(composed, "train.resume")) is not None:
        return _inherit(Path(str(resume)).expanduser(), config)
    return _resolved(composed, strict=True) | {"choices": choices}


def keep_config(config: dict[str, Any], folder: Path) -> None:
    """Writes `config.yaml`, and the `.hydra` folder that Hydra itself would write too early."""
    path = folder / CONFIG
    if path.exists() and not path.read_bytes().startswith(HEADER):
        raise InputError(f"{path} exists and is not a run's; choose another folder for this one")
    kept = OmegaConf.create(config)
    for key in PATHS:  # so that the run resumes from any working directory
        if (value := OmegaConf.select(kept, key)) is not None:
            OmegaConf.update(kept, key, str(Path(str(value)).expanduser().resolve()))
    with replacing(path) as file:
        file.write(HEADER + OmegaConf.to_yaml(kept).encode())
    hydra: Any = HydraConfig.get()
    (folder / ".hydra").mkdir(exist_ok=True)
    parts = {"config": config, "hydra": {"hydra": hydra}, "overrides": hydra.overrides.task}
    for name, part in parts.items():
        OmegaConf.save(part, folder / ".hydra" / f"{name}.yaml")


def _inherit(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    if not (run / CONFIG).is_file():
        raise InputError(f"train.resume={run}: that is not a run folder, as it has no {CONFIG}")
    try:
        saved = OmegaConf.load(run / CONFIG)
    except yaml.YAMLError as error:
        raise InputError(f"{run / CONFIG} is damaged: {error}") from None
    new = OmegaConf.create(given)
    overridden = [text.split("=")[0].lstrip("+~") for text in HydraConfig.get().overrides.task]
    for key in [*overridden, "train.resume"]:
        if key not in GROUPS:
            OmegaConf.update(saved, key, OmegaConf.select(new, key))
        elif (before := saved.choices[key]) != new.choices[key]:
            raise InputError(f"cannot resume {run}: it has {key}={before}, not {new.choices[key]}")
    if "data_root" in overridden and "root" in saved.dataset:
        saved.dataset.root = saved.data_root
    return _resolved(saved, strict=True)


def _resolved(config: Any, strict: bool) -> dict[str, Any]:
    try:
        plain = OmegaConf.to_container(config, resolve=True, throw_on_missing=strict)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} must be set") from None
    return cast(dict[str, Any], plain)
