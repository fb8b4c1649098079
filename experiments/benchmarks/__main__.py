"""Times the product beside its peers, taking turns. Run it on an idle machine."""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

import torch

from experiments.benchmarks import inputs
from experiments.benchmarks.timing import HEADER
from torchrec_gnn import InputError
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.imports import freeze_objects

SUITES = [
    *("epochs", "steps", "layers", "ranking", "sampling", "set_up", "loading"),
    *("commands", "requests", "recipes", "reports", "sampled", "scaling", "floors"),
]


def case(text: str) -> tuple[str, int]:
    name, _, width = text.partition(":")
    return name, int(width or 64)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks", description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        type=case,
        default=[("gowalla", 64), ("yelp2018", 64)],
        metavar="DATA[:WIDTH]",
        help="a named data set, or random_PAIRS for a generated one",
    )
    parser.add_argument(
        "--suites", nargs="+", choices=SUITES, default=["epochs", "layers", "ranking"]
    )
    parser.add_argument("--models", nargs="+", choices=inputs.RECIPES, default=inputs.RECIPES)
    served = ["lightgcn", "itemknn", "hybrid", "ease"]
    parser.add_argument(
        "--served", nargs="+", choices=served, default=served[:1], help="for `requests`"
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[10**7], help="for `loading`")
    parser.add_argument("--pairs", nargs="+", type=int, default=[5 * 10**7], help="for `sampled`")
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=1, help="per contender and round, at least"
    )
    options = parser.parse_args()
    options.names = list(dict.fromkeys(name for name, _ in options.cases))
    warnings.filterwarnings("ignore", "Sparse ")  # about the peers' CSR tensors
    reuse_freed_memory()  # these two as the command does; the peers get them too
    freeze_objects()
    threads = torch.get_num_threads()
    print(
        f"torch {torch.__version__}, {options.device}, {threads} threads, {options.rounds} rounds\n"
    )
    print(HEADER, flush=True)
    for suite in options.suites:
        for row in getattr(importlib.import_module(f"{__package__}.{suite}"), suite)(options):
            print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
