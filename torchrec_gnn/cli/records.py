"""A run's own record of its config, and how a resumed run inherits it."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from torchrec_gnn.claim import claim
from torchrec_gnn.cli.overrides import PATHS
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import CONFIG, CONFIG_HEADER, replacing
from torchrec_gnn.reporting.jobs import GROUPS, has_config, key_of

# A run may be someone else's: where it logs and what it may import are for the command to say.
NEVER_INHERITED = "wandb", "trust", "train.resume"


def job_config(composed: DictConfig) -> dict[str, Any]:
    """The config as plain values. With `train.resume`, it is that run's, plus the overrides."""
    chosen = HydraConfig.get().runtime.choices
    choices = {group: chosen.get(group) for group in GROUPS}
    resume = OmegaConf.select(composed, "train.resume")
    config = _resolved(composed, strict=resume is None) | {"choices": choices}
    return config if resume is None else _inherit(Path(str(resume)).expanduser(), config)


def keep_config_early(composed: DictConfig) -> None:
    """A new run can then be resumed even if it is killed while torch or its data is loading."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    with suppress(InputError, OmegaConfBaseException, OSError):  # the job meets and reports it too
        if OmegaConf.select(composed, "train.resume") is None:
            config = job_config(composed)
            with claim(folder, None):
                _write_config(config, folder)


def keep_config(config: dict[str, Any], folder: Path) -> None:
    """Writes `config.yaml`, and the `.hydra` folder that Hydra itself would write too early."""
    _write_config(config, folder)
    hydra: Any = HydraConfig.get()
    (folder / ".hydra").mkdir(exist_ok=True)
    parts = {"config": config, "hydra": {"hydra": hydra}, "overrides": hydra.overrides.task}
    for name, part in parts.items():
        with replacing(folder / ".hydra" / f"{name}.yaml", durable=False) as file:
            file.write(OmegaConf.to_yaml(part).encode())


def with_absolute_paths(config: dict[str, Any]) -> dict[str, Any]:
    """So that the run resumes, and is recognised, from any working directory."""
    config = copy.deepcopy(config)
    for key in PATHS:
        if (value := _get(config, key)) is not None:
            _set(config, key, str(Path(str(value)).expanduser().resolve()))
    return config


def _write_config(config: dict[str, Any], folder: Path) -> None:
    path = folder / CONFIG
    if path.exists() and not has_config(folder):
        raise InputError(f"{path} exists and is not a run's; choose another folder for this one")
    with replacing(path) as file:
        file.write(CONFIG_HEADER + OmegaConf.to_yaml(with_absolute_paths(config)).encode())


def _inherit(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    if not (run / CONFIG).is_file():
        raise InputError(
            f"train.resume={run}: that is not a run folder, as it has no {CONFIG}. "
            "If a run ended there before it wrote one, repeat the command that started it"
        )
    try:
        # Unresolved: an interpolation in someone else's run could read this machine's secrets.
        saved: Any = OmegaConf.to_container(OmegaConf.load(run / CONFIG), resolve=False)
        chosen = dict(saved["choices"])
    except (yaml.YAMLError, OmegaConfBaseException, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{run / CONFIG} is damaged: {error}") from None
    overridden = list(map(key_of, HydraConfig.get().overrides.task))
    for key in [*overridden, *NEVER_INHERITED]:
        if key not in GROUPS:
            _set(saved, key, _get(given, key))
        elif (before := chosen.get(key)) != given["choices"][key]:
            now = given["choices"][key]
            raise InputError(f"cannot resume {run}: it has {key}={before}, not {now}")
    if "data_root" in overridden and "root" in saved["dataset"]:
        saved["dataset"]["root"] = saved["data_root"]
    # A class that the command names itself needs no trust.
    if not given["trust"] and (foreign := _targets(saved) - _targets(given) - _own_targets()):
        raise InputError(f"{run} uses {min(foreign)}; add trust=true to allow importing it")
    return saved


def _targets(config: Any) -> set[str]:
    if not isinstance(config, dict):
        return set()
    own = {str(config["_target_"])} if "_target_" in config else set()
    return own.union(*map(_targets, config.values()))


def _own_targets() -> set[str]:
    """A prefix would not do: any module that ours import can be reached through them."""
    from torchrec_gnn import data, losses, models, samplers

    names = {f"{p.__name__}.{name}" for p in (data, losses, models, samplers) for name in p.__all__}
    return names | {f"torchrec_gnn.scores.{name}" for name in ("Dot", "Cosine")}


def _get(config: Any, key: str) -> Any:
    for name in key.split("."):
        config = config.get(name) if isinstance(config, dict) else None
    return config


def _set(config: dict[str, Any], key: str, value: Any) -> None:
    *groups, name = key.split(".")
    for group in groups:
        config = config.setdefault(group, {})
    config[name] = value


def _resolved(config: Any, strict: bool) -> dict[str, Any]:
    try:
        plain = OmegaConf.to_container(config, resolve=True, throw_on_missing=strict)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} must be set") from None
    return cast(dict[str, Any], plain)
