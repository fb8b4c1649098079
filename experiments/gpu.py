"""Checks every model against the CPU on a real GPU, with resuming and serving, and then times
LightGCN and the default model on Gowalla. It takes a few minutes.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from experiments.benchmarks.processes import ROOT
from torchrec_gnn import InputError
from torchrec_gnn.devices import choose_device

TESTS = "tests/gpu", "tests/ops/test_triton_kernels.py"
SUITES = "--models", "lightgcn", "--suites", "epochs", "recipes", "--rounds", "1"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.gpu", description=__doc__)
    parser.add_argument("--data-root", type=Path, help="where Gowalla is, or is downloaded to")
    root = parser.parse_args().data_root
    try:
        choose_device("cuda")
    except InputError as error:
        sys.exit(f"Error: {error}")
    where = ["--data-root", str(root.resolve())] if root else []
    tests = "pytest", "-q", "-m", "", "--numprocesses", "auto", "--maxprocesses", "8", *TESTS
    benchmarks = "experiments.benchmarks", "gowalla", "--device", "cuda", *SUITES, *where
    for arguments, threads in (tests, {"OMP_NUM_THREADS": "1"}), (benchmarks, {}):
        command = sys.executable, "-m", *arguments
        if code := subprocess.run(command, cwd=ROOT, env=os.environ | threads).returncode:
            sys.exit(code)


if __name__ == "__main__":
    main()
