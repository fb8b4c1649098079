"""`torchrec-gnn train`: Hydra composes the config and launches a job, or a sweep of them."""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.logs import log_to_terminal
from torchrec_gnn.cli.overrides import as_text, for_hydra
from torchrec_gnn.cli.records import keep_config_early
from torchrec_gnn.cli.sweep_job import run_in_sweep
from torchrec_gnn.cli.sweeps import Sweep, ending_in_a_leaderboard
from torchrec_gnn.cli.torchrun import is_distributed, is_follower
from torchrec_gnn.errors import InputError
from torchrec_gnn.options import unknown_option
from torchrec_gnn.reporting.jobs import key_of

EXTRAS = {
    "joblib": "joblib",
    "optuna": "optuna",
    "submitit_slurm": "slurm",
    "submitit_local": "slurm",
}


class TrialFailed(Exception):
    """Tells a search that there is no value. The job has reported its own cause."""


@hydra.main(config_path="pkg://torchrec_gnn.conf", config_name="config", version_base="1.3")
def launch(config: DictConfig) -> float:
    """Returns the monitored validation metric, for a sweeper to maximise."""
    sweep = Sweep.current
    # Relative paths mean what they did where the command was typed, even with hydra.job.chdir.
    with log_to_terminal(), chdir(HydraConfig.get().runtime.cwd):
        objective = run_in_sweep(config, sweep) if sweep else _run_alone(config)
    if objective is not None:
        return objective
    if sweep is None:
        sys.exit(1)
    if sweep.is_search:
        raise TrialFailed("the job failed")
    return math.nan  # after an exception, Hydra would start no further batch of jobs


def _run_alone(config: DictConfig) -> float | None:
    keep_config_early(config)
    with importing_torch():
        from torchrec_gnn.cli.job import run_alone

    reuse_freed_memory()
    return run_alone(config)


def main(arguments: list[str]) -> None:
    if is_distributed() and {"-m", "--multirun", "hydra.mode=MULTIRUN"} & {*arguments}:
        raise InputError("torchrun shares one job. For a sweep, use hydra/launcher=joblib")
    try:
        with (
            _with_a_folder(arguments) as arguments,
            mock.patch.object(sys, "argv", ["torchrec-gnn train", *for_hydra(arguments)]),
            # Hydra then raises its errors, where it would print some with a traceback.
            mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
            # Hydra 1.3's own help texts fail this check, which Python 3.14 added.
            mock.patch.object(argparse.ArgumentParser, "_check_help", create=True),
            ending_in_a_leaderboard(),
        ):
            launch()
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(_explain(error)) from None


@contextmanager
def _with_a_folder(arguments: list[str]) -> Iterator[list[str]]:
    """Hydra makes one in every process, so the ranks after the first get one that goes away."""
    if not is_follower():
        yield arguments
        return
    with tempfile.TemporaryDirectory() as folder:
        kept = [argument for argument in arguments if key_of(argument) != "hydra.run.dir"]
        yield [as_text("hydra.run.dir", folder), *kept]


def _explain(error: Exception) -> str:
    """Hydra's message without its search paths, or its advice to add a mistyped key with `+`."""
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if extra := EXTRAS.get(name):
            return f"{group}={name} needs an extra: pip install '.[{extra}]' in a checkout"
        return f"there is no {group} called {name!r}; choose from {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        hint = """A value with unusual characters needs two sets of quotes: "KEY='VALUE'\""""
        return f"cannot read {error.override} as KEY=VALUE. {hint}"
    cause = error.__cause__
    if isinstance(cause, OmegaConfBaseException) and "not in struct" in str(cause):
        group = str(cause.full_key).removesuffix(str(cause.key))
        hint = ". For a file of your own, add dataset=file" * (cause.full_key == "dataset.path")
        return group + unknown_option(str(cause.key), cause.parent_node or []) + hint
    return str(error).split("\n\nConfig search path")[0].strip()
