"""Where a run computes, and where its chance comes from."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil
import torch

from torchrec_gnn.cgroups import memory_limits
from torchrec_gnn.options import OptionError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    if not (cuda := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise OptionError(f"device={name!r}: should be auto, cpu, cuda or cuda:N")
    count = torch.cuda.device_count()
    if int(cuda[1] or 0) >= count:
        raise OptionError(f"device={name}: PyTorch finds {count} CUDA devices on this machine")
    return torch.device("cuda", int(cuda[1] or torch.cuda.current_device()))


def total_memory(device: torch.device) -> int:
    """In bytes."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return min([psutil.virtual_memory().total, *memory_limits()])


def usable_memory(device: torch.device) -> int:
    """In bytes: what is free or this process's already, within any limit of its container."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    return min([free + psutil.Process().memory_info().rss, *memory_limits()])


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    cpu = torch.cpu.get_capabilities().get("cpu_name") or "CPU"
    return f"{cpu}, {threads} thread{'s' * (threads > 1)}"


@contextmanager
def seeded(device: torch.device, seed: int, epoch: int) -> Iterator[torch.Generator]:
    """Seeds PyTorch for one epoch, and yields a separate generator for the sampler.

    An epoch's chance depends on the seed and its number alone. So a checkpoint needs no random
    state, a job does not depend on the one before it, and the caller's state is left as it was.
    """
    for_model, for_sampler = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(for_model)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(for_model)
        yield torch.Generator(device).manual_seed(for_sampler)
