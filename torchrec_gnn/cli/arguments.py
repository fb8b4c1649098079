"""What the commands that open a finished run have in common."""

import argparse


def parser_for(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"torchrec-gnn {command}", description=description)
    parser.add_argument("run", metavar="RUN", help="the folder of a finished run")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    parser.add_argument(
        "--trust", action="store_true", help="import the run's classes from outside this package"
    )
    return parser


def count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number, 1 or more")
    return int(text)
