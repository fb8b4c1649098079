"""The `torchrec-gnn` command. Only this package knows Hydra, and `--help` never imports torch."""

import argparse
import importlib
import sys
from importlib.metadata import version

from torchrec_gnn.errors import InputError

COMMANDS = {"train": "train and test a model, or a sweep of them with -m"}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="torchrec-gnn",
        description="Fast, composable graph recommenders.",
        epilog="`torchrec-gnn COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=version("torchrec-gnn"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(sys.argv[1:2]).command
    try:
        importlib.import_module(f"{__name__}.{command}").main(sys.argv[2:])
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
