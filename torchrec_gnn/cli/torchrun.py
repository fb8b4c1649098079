"""One job on the processes that `torchrun` starts. The first has the folder, and talks."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Stopped(BaseException):
    """By torchrun. Like an interrupt it may come anywhere, and must pass all error handlers."""


def is_distributed() -> bool:
    """Slurm and others set `WORLD_SIZE` too, for processes that each run a job of their own."""
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def own_rank() -> int:
    return int(os.environ["RANK"]) if is_distributed() else 0


def is_follower() -> bool:
    return own_rank() > 0


@contextmanager
def joined(device_name: str) -> Iterator[str]:
    """Joins the other ranks, if there are any, and yields this one's device."""
    if not is_distributed():
        yield device_name
        return
    import torch
    import torch.distributed as dist

    from torchrec_gnn.devices import choose_device

    if choose_device(device_name).type == "cuda":
        device_name = str(device := choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device_name in ("cpu", "auto") else "nccl")
    signal.signal(signal.SIGTERM, _stopped)
    try:
        yield device_name
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that the cause still gets printed
    dist.destroy_process_group()


def _stopped(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Stopped("torchrun stopped the job: another rank has ended, or it was told to stop")
