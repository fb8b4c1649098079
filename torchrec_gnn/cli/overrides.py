"""The command line, put into the form in which Hydra does what the user means."""

import re
from importlib import resources

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from torchrec_gnn.options import TABLE_PATHS
from torchrec_gnn.reporting.jobs import GROUPS, key_of

PATHS = (*TABLE_PATHS, "data_root", "dataset.root", "train.init_from")
PATH_KEYS = (
    *PATHS,
    *("train.resume", "hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"),
    *("hydra.searchpath", "hydra.launcher.submitit_folder", "hydra.launcher.temp_folder"),
)
# A drive, or a backslash that cannot be meant as Hydra's escape of punctuation, as in `a\,b`.
WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\|\\(?![][(){}:=, \t$])")
QUOTED_OR_BACKSLASH = re.compile(r"""(?<![^,(\[])('.*?'|".*?")|\\""")


def for_hydra(arguments: list[str]) -> list[str]:
    arguments = [_quoted(argument) for argument in arguments]
    if any(key_of(argument) in GROUPS and _is_sweep(argument) for argument in arguments):
        return [_forced(argument) for argument in arguments]
    return arguments


def as_text(key: str, value: str) -> str:
    return f"{key}={_in_quotes(value)}"


def _in_quotes(value: str) -> str:
    return QuotedString(value, Quote.single).with_quotes()


def _quoted(argument: str) -> str:
    """Hydra's grammar has no room for `log (1).csv` or `;`, but such a value can only be text."""
    key, _, value = argument.partition("=")
    if key_of(key) in PATH_KEYS and WINDOWS_PATH.search(value):
        return _keeping_backslashes(key, value)
    if key_of(key) in PATH_KEYS or key.startswith("dataset."):
        try:
            OverridesParser.create().parse_overrides([argument])
        except HydraException:
            return as_text(key, value)
    return argument


def _keeping_backslashes(key: str, value: str) -> str:
    r"""Hydra would read `\\server` as `\server`, and `runs\${seed}` as plain text."""
    if value[0] not in "'\"":
        value = re.sub(r"\\+(?=\$\{)", lambda found: found[0] * 2, value)
    escaped = f"{key}=" + QUOTED_OR_BACKSLASH.sub(lambda found: found[1] or r"\\", value)
    try:
        parsed = OverridesParser.create().parse_overrides([escaped])[0].value()
    except HydraException:
        return as_text(key, value)
    if isinstance(parsed, ChoiceSweep):  # Optuna's sweeper passes a bare choice on unescaped
        choices = (_in_quotes(c) if isinstance(c, str) else Transformer.str(c) for c in parsed.list)
        return f"{key}={','.join(choices)}"
    return escaped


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
