"""`torchrec-gnn train`: Hydra composes the config and launches a job, or a sweep of them."""

import argparse
import os
import sys
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.errors import InputError
from torchrec_gnn.options import unknown_option

TEXT_KEYS = "data_root", "train.resume", "train.init_from", "hydra.run.dir", "hydra.sweep.dir"


class JobFailed(Exception):
    """The job has reported its failure; only the exit code is left to set."""


@hydra.main(config_path="pkg://torchrec_gnn.conf", config_name="config", version_base="1.3")
def launch(config: DictConfig) -> float:
    with importing_torch():
        from torchrec_gnn.cli.job import run_job

    objective = run_job(config)
    if objective is None:
        # A sweep goes on after an exception, and ends by naming its first failed job.
        raise JobFailed if HydraConfig.get().mode == RunMode.MULTIRUN else SystemExit(1)
    return objective


def main(arguments: list[str]) -> None:
    with (
        mock.patch.object(sys, "argv", ["torchrec-gnn train", *map(_quoted, arguments)]),
        # Hydra then raises its errors, where it would print some with a traceback.
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        # Python 3.14 added this check, which Hydra 1.3's own help texts fail.
        mock.patch.object(argparse.ArgumentParser, "_check_help", create=True),
    ):
        try:
            launch()
        except JobFailed:
            sys.exit(1)
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise InputError(_explain(error)) from None


def _quoted(argument: str) -> str:
    """Hydra's grammar has no room for `log (1).csv` or `;`, but such a value can only be text."""
    key, _, value = argument.partition("=")
    if key in TEXT_KEYS or key.startswith("dataset."):
        try:
            OverridesParser.create().parse_overrides([argument])
        except HydraException:
            return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    return argument


def _explain(error: Exception) -> str:
    """Hydra's message without its search paths, or its advice to add a mistyped key with `+`."""
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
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
