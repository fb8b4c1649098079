"""The `torchrec-gnn` command. Only this package knows Hydra, and `--help` never imports torch."""

import argparse
import importlib
import os
import sys
from importlib.metadata import version

from torchrec_gnn.cli.streams import write_any_text
from torchrec_gnn.errors import InputError

COMMANDS = {
    "train": "train and test a model, or a sweep of them with -m",
    "report": "rank a sweep's jobs, in the terminal, as tables and as a page of plots",
    "workspace": "save a ready view of your runs to a W&B project",
    "evaluate": "test a finished run again, at any K",
    "recommend": "list items for users, for a new user's history, or like an item",
    "score": "score given pairs of a user and an item",
    "export": "write a run's vectors and ids for another system",
}


def main() -> None:
    write_any_text()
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
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
