"""Where a run computes, and where its chance comes from."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil
import torch

from torchrec_gnn.cgroups import memory_limits
from torchrec_gnn.options import OptionError

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cuda" and (reason := why_unusable()):
            log.warning(f"Using the CPU, as {reason}")
            name = "cpu"
    if name == "cpu":
        return torch.device(name)
    if not (cuda := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise OptionError(f"device={name!r}: should be auto, cpu, cuda or cuda:N")
    count = torch.cuda.device_count()
    if int(cuda[1] or 0) >= count:
        raise OptionError(f"device={name}: PyTorch finds {count} CUDA devices on this machine")
    if reason := why_unusable(int(cuda[1]) if cuda[1] else None):
        raise OptionError(f"device={name}: {reason}")
    return torch.device("cuda", int(cuda[1] or torch.cuda.current_device()))


def why_unusable(index: int | None = None) -> str | None:
    """What keeps PyTorch from computing on a GPU that it counts, by default the current one.

    It counts those whose driver is too old, and only warns of one that it has no kernels for.
    Trying a kernel would tell too, but would take memory on a GPU that the job may never use.
    """
    try:
        major, minor = torch.cuda.get_device_capability(index)
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return f"PyTorch cannot start CUDA: {str(error).splitlines()[0]}"
    # A binary (sm) runs on later GPUs of its major version, and PTX (compute) on all later ones.
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built or any(  # ROCm names its architectures otherwise
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    ):
        return None
    return (
        f"PyTorch {torch.__version__} has no kernels for {torch.cuda.get_device_name(index)} "
        f"(compute capability {major}.{minor}); install a build that supports it"
    )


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
