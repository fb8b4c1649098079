"""Sharing a machine's threads and GPUs between the jobs that a launcher runs side by side."""

import functools
import itertools
import os
from pathlib import Path
from typing import NamedTuple

import filelock
from omegaconf import DictConfig, read_write

from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.plugin_defaults import kind_of

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


class Launch(NamedTuple):
    is_unseen: bool = False
    """The jobs' own messages do not reach the terminal."""
    is_muted: bool = False
    """They would, in a jumble, so they go to each job's log alone."""
    shares_gpus: bool = False
    hides_gpus: bool = False
    """The launcher overwrites `CUDA_VISIBLE_DEVICES`, which should be `visible_gpus`."""
    visible_gpus: str | None = None


def share_machine(config: DictConfig, num_jobs: int) -> Launch:
    """Sizes the launcher for `num_jobs` at once. A thread count that the user set is kept."""
    launcher = config.hydra.launcher
    kind = kind_of(launcher)
    if kind == "JoblibLauncher":  # which divides the threads among its workers itself
        if launcher.n_jobs == -1:
            with read_write(launcher):
                launcher.n_jobs = min(num_jobs, _num_gpus(config.device) or _num_cpus())
        is_parallel = launcher.n_jobs != 1
        return Launch(is_unseen=is_parallel, is_muted=is_parallel, shares_gpus=is_parallel)
    if kind in ("LocalLauncher", "SlurmLauncher"):
        is_local = kind == "LocalLauncher"  # it starts every job at once
        share = max(1, _num_cpus() // num_jobs) if is_local else None
        if threads := launcher.cpus_per_task or share:
            os.environ.setdefault("OMP_NUM_THREADS", str(threads))
        if not is_local:
            return Launch(is_unseen=True)
        visible = _visible_gpus(launcher.gpus_per_node)
        return Launch(is_unseen=True, shares_gpus=True, hides_gpus=True, visible_gpus=visible)
    return Launch()


def show_gpus(launch: Launch, config: DictConfig) -> None:
    """In a job's process, before anything there has asked for a GPU."""
    if launch.hides_gpus and VISIBLE_GPUS not in config.hydra.job.env_set:
        os.environ.pop(VISIBLE_GPUS, None)
        if launch.visible_gpus is not None:
            os.environ[VISIBLE_GPUS] = launch.visible_gpus


def _visible_gpus(limit: int | None) -> str | None:
    """The command's own, or the first `limit` of them."""
    visible = os.environ.get(VISIBLE_GPUS)
    if limit is None:
        return visible
    return ",".join(map(str, range(limit)) if visible is None else visible.split(",")[:limit])


def own_device(device: str, books: Path) -> str:
    """Spreads the processes over the GPUs, unless `device` names one."""
    from torchrec_gnn.devices import why_unusable  # imports torch

    if device in ("auto", "cuda") and (count := _num_gpus(device)) > 1 and not why_unusable():
        return f"cuda:{_seat(books)[0] % count}"
    return device


@functools.cache  # kept until the process ends, as its memory on the GPU is
def _seat(books: Path) -> tuple[int, filelock.BaseFileLock]:
    for number in itertools.count():
        lock = filelock.FileLock(books / f"seat-{number}.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            continue
        break
    return number, lock


def _num_gpus(device: str) -> int:
    if device == "cpu":
        return 0
    with importing_torch():
        import torch

    return torch.cuda.device_count()


def _num_cpus() -> int:
    from joblib import cpu_count  # knows about containers and affinity; both extras bring it

    return cpu_count()
