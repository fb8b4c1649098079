"""Work in a fresh process, for start-up time and peak memory."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import torch

ROOT = Path(__file__).parents[2]


class Finished(NamedTuple):
    output: str
    seconds: float


def run_python(*arguments: object) -> Finished:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr}The process ended with code {done.returncode}.")
    return Finished(done.stdout, time.perf_counter() - start)


def peak_gigabytes() -> float:
    """On the GPU, or else in this process on Linux. `getrusage` would count the parent's too."""
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 1e9
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    return int(line.split()[1]) * 1024 / 1e9
