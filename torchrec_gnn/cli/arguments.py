"""What the commands that open a finished run have in common."""

import argparse
from pathlib import Path


def parser_for(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"torchrec-gnn {command}", description=description)
    parser.add_argument("run", metavar="RUN", help="the folder of a finished run")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    parser.add_argument(
        "--trust", action="store_true", help="import the run's classes from outside this package"
    )
    return parser


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="CSV, or Parquet if it ends in .parquet"
    )


def add_unknown(parser: argparse.ArgumentParser, skipping: str) -> None:
    parser.add_argument("--skip-unknown", action="store_true", help=skipping)
    parser.add_argument(
        "--unknown-users",
        choices=["popular", "skip", "error"],
        help="serve them as users without a history, skip them, or stop (the default)",
    )


def count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number, 1 or more")
    return int(text)
