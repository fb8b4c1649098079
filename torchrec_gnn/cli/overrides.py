"""The command line, put into the form in which Hydra does what the user means."""

import re
from importlib import resources

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from torchrec_gnn.reporting.jobs import GROUPS, key_of

TEXT_KEYS = "data_root", "train.resume", "train.init_from", "hydra.run.dir", "hydra.sweep.dir"


def for_hydra(arguments: list[str]) -> list[str]:
    arguments = [_quoted(argument) for argument in arguments]
    if any(key_of(argument) in GROUPS and _is_sweep(argument) for argument in arguments):
        return [_forced(argument) for argument in arguments]
    return arguments


def as_text(key: str, value: str) -> str:
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def _quoted(argument: str) -> str:
    """Hydra's grammar has no room for `log (1).csv` or `;`, but such a value can only be text."""
    key, _, value = argument.partition("=")
    if key in TEXT_KEYS or key.startswith("dataset."):
        try:
            OverridesParser.create().parse_overrides([argument])
        except HydraException:
            return as_text(key, value)
    return argument


def _is_sweep(argument: str) -> bool:
    return OverridesParser.create().parse_overrides([argument])[0].is_sweep_override()


def _forced(argument: str) -> str:
    """Hydra would end a whole sweep for a key that one option, or just the default one, lacks.

    With `++`, only the jobs that lack it are refused. A key that no option has still ends it.
    """
    group, _, name = argument.partition("=")[0].partition(".")
    if group not in GROUPS or not name:
        return argument
    files = resources.files("torchrec_gnn.conf").joinpath(group).iterdir()
    options = "".join(file.read_text("utf-8") for file in files if file.is_file())
    is_known = re.search(rf"^ *{re.escape(name)}:", options, re.MULTILINE)
    return f"++{argument}" if is_known else argument
