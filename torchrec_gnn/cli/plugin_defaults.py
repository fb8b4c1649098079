"""Our defaults for Hydra's launcher and sweeper plugins, where theirs would go wrong here."""

from typing import Any

from omegaconf import DictConfig, OmegaConf, read_write

from torchrec_gnn.reporting.jobs import key_of

# A repeated search then asks for the same trials, and finds them finished.
_SEEDED = {"seed": 0}
DEFAULTS: dict[str, dict[str, Any]] = {
    # After a few skipped jobs, joblib's own batching would hand one worker all the rest.
    "JoblibLauncher": {"batch_size": "1"},
    # A job that runs out of time is queued again, and resumes.
    "SlurmLauncher": {"cpus_per_task": 4, "mem_gb": 16, "timeout_min": 240, "max_num_timeout": 10},
    "LocalLauncher": {"timeout_min": 7 * 24 * 60},
    # Every metric is better when higher, and a trial that diverges says nothing about the next.
    "OptunaSweeper": {"direction": "maximize", "max_failure_rate": 1.0},
    "TPESampler": _SEEDED,
    "RandomSampler": _SEEDED,
    "CmaEsSampler": _SEEDED,
}


def kind_of(plugin: DictConfig) -> str:
    return str(plugin.get("_target_")).rpartition(".")[2]


def as_typed(config: Any) -> Any:
    """Unresolved, since an interpolation may mean something only within a job."""
    return OmegaConf.to_container(config, resolve=False)


def apply_defaults(config: DictConfig) -> None:
    """Hydra cannot make a config file depend on its own plugins, so they are set afterwards."""
    given = set(map(key_of, as_typed(config.hydra.overrides.hydra)))
    for path in "hydra.launcher", "hydra.sweeper", "hydra.sweeper.sampler":
        if not OmegaConf.is_dict(plugin := OmegaConf.select(config, path)):
            continue
        ours = DEFAULTS.get(kind_of(plugin), {})
        if "mem_gb" in ours and (plugin.get("mem_per_cpu") or plugin.get("mem_per_gpu")):
            ours = ours | {"mem_gb": None}  # Slurm takes only one of the three
        if "cpus_per_task" in ours and plugin.get("cpus_per_gpu"):
            ours = ours | {"cpus_per_task": None}
        for name, value in ours.items():
            theirs = OmegaConf.structured(OmegaConf.get_type(plugin)).get(name)
            if f"{path}.{name}" not in given and plugin.get(name) == theirs:
                with read_write(plugin):
                    plugin[name] = value
