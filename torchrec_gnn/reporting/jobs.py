"""A job as its folder records it, and what makes two jobs the same."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from torchrec_gnn.errors import DamagedError
from torchrec_gnn.files import BREAKDOWN, CONFIG, CONFIG_HEADER, HISTORY, JOB, METRICS, read_json
from torchrec_gnn.options import LATER_SETTINGS, flat

GROUPS = ("experiment", "dataset", "model", "loss", "sampler")
# Where a job runs, logs or finds its data does not change its result.
INCIDENTAL = (
    *("choices", "suggested", "wandb", "device", "trust", "train.resume"),
    *("data_root", "dataset.root", "dataset.url", "dataset.cache"),
)


@dataclass(frozen=True)
class Job:
    """Files are read when first needed. A run from `fit` has no config, and old ones no record."""

    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / METRICS).is_file()

    @cached_property
    def record(self) -> dict[str, Any]:
        """What a sweep notes about its job, from before the job has a config file."""
        try:
            return self._read(JOB, {})
        except DamagedError:  # no result depends on it
            return {}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return self._read(METRICS, {})

    @cached_property
    def history(self) -> list[dict[str, float]]:
        return self._read(HISTORY, [])

    @cached_property
    def breakdown(self) -> dict[str, list[dict[str, Any]]]:
        return self._read(BREAKDOWN, {})

    @cached_property
    def config(self) -> dict[str, Any]:
        if has_config(self.folder):
            return _read_yaml(self.folder / CONFIG, dict)
        return self.record.get("config", {})

    @cached_property
    def values(self) -> dict[str, Any]:
        return values_of(self.config)

    @cached_property
    def overrides(self) -> list[str]:
        path = self.folder / ".hydra" / "overrides.yaml"
        return _read_yaml(path, list) if path.is_file() else self.record.get("overrides", [])

    def _read(self, name: str, absent: Any) -> Any:
        path = self.folder / name
        content = read_json(path) if path.is_file() else absent
        if not isinstance(content, type(absent)):
            raise DamagedError(f"{path} is damaged, or was not written by torchrec-gnn")
        return content


def find_jobs(root: Path) -> Iterator[Job]:
    """Every job in `root` or below it, with numbered folders in their order."""
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        visible = (name for name in subfolders if name[0] != "." and name != "wandb")
        subfolders[:] = sorted(visible, key=lambda name: (len(name), name))
        if JOB in files or {METRICS, HISTORY} <= set(files) or has_config(Path(folder)):
            yield Job(Path(folder))


def values_of(config: dict[str, Any]) -> dict[str, Any]:
    """By the keys of the command line: `model` is the option chosen, `model.init` its value."""
    return (LATER_SETTINGS if config else {}) | flat(config) | (config.get("choices") or {})


def key_of(override: str) -> str:
    return str(override).partition("=")[0].lstrip("+~")


def decisive(config: dict[str, Any], swept: Collection[str]) -> dict[str, Any]:
    """The values that tell one job from another. Sweeping an incidental key makes it one."""
    values = flat(config)
    # For a file without times the two are the same. With times, the data's fingerprint differs.
    if "dataset.path" in values and "dataset.split" not in swept:
        values |= {"dataset.split": "random"} if values.get("dataset.split") == "auto" else {}
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in values.items()
        if key in swept or not (key in INCIDENTAL or key.partition(".")[0] in INCIDENTAL)
        if (key, value) not in LATER_SETTINGS.items()
    }


def digest(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def name_of(values: dict[str, Any], keys: Sequence[str], exact: bool = False) -> str:
    """Such as `lightgcn bpr num_layers=2`. If `exact`, keys are whole and numbers not rounded."""
    keys = [key for key in keys if key in values]
    ends = [key.rpartition(".")[2] for key in keys]
    words = []
    for key, end in zip(keys, ends, strict=True):
        value = str(values[key]) if exact else shown(values[key])
        is_clear = ends.count(end) == 1 and end != "seed" and not exact
        words.append(value if key in GROUPS else f"{end if is_clear else key}={value}")
    return " ".join(words)


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str):
        return value.removeprefix("tuned/")
    return json.dumps(value, separators=(",", ":"), default=str)


def has_config(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and (folder / CONFIG).read_bytes().startswith(CONFIG_HEADER)


def _read_yaml(path: Path, kind: type) -> Any:
    try:
        content = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise DamagedError(f"{path} is damaged: {error}") from None
    if not isinstance(content, kind):
        raise DamagedError(f"{path} is damaged")
    return content
