"""Chooses between plain PyTorch, the Numba kernels for a CPU, and the Triton kernels for a GPU."""

import functools
import logging
import time
from collections.abc import Callable
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

log = logging.getLogger(__name__)

# Multiply-adds in one call. Below this a job would spend longer loading a kernel than it saves.
MIN_KERNEL_WORK = 2**22
MIN_TRITON_CAPABILITY = 8, 0


def can_read(tensor: Tensor) -> bool:
    """Whether its values are at hand. Reading a GPU's would wait for all the work before them."""
    return tensor.is_cpu


def suits_kernels(work: int, *tensors: Tensor) -> bool:
    """Whether a call of `work` multiply-adds on these tensors should go to a kernel."""
    return (
        not torch.compiler.is_compiling()
        and work >= MIN_KERNEL_WORK
        and all(
            can_read(tensor) and (tensor.dtype == torch.float32 or not tensor.is_floating_point())
            for tensor in tensors
        )
    )


def kernels() -> ModuleType:
    """The kernels, imported on first use and set to run on as many threads as PyTorch does."""
    from torchrec_gnn.ops import kernels

    kernels.follow_torch_threads()
    return kernels


def suits_triton(*tensors: Tensor) -> bool:
    """Its kernels add in no fixed order, and take float32 alone."""
    return (
        all(tensor.is_cuda and tensor.dtype == torch.float32 for tensor in tensors)
        and not (torch.compiler.is_compiling() or torch.are_deterministic_algorithms_enabled())
        and _has_triton(tensors[0].device)
    )


def triton_kernels() -> ModuleType:
    from torchrec_gnn.ops import triton_kernels

    return triton_kernels


@functools.cache
def _has_triton(device: torch.device) -> bool:
    if torch.cuda.get_device_capability(device) < MIN_TRITON_CAPABILITY:
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()
    except Exception as error:  # it comes only with PyTorch for Linux, and needs a C compiler
        log.info(f"Using PyTorch's slower kernels, as Triton does not start: {error}")
        return False
    return True


def timed_without_compiling[T](work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds taken less any spent compiling or loading kernels."""
    from numba.core import event  # slow to import, and serving may need no kernel

    compiling: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        result = work()
    return result, time.perf_counter() - start - sum(compiling)


def array(tensor: Tensor) -> np.ndarray:
    """The tensor as a kernel takes it; shares memory with a contiguous one."""
    return tensor.detach().contiguous().numpy()


def check_bounds(index: Tensor, size: int, name: str) -> None:
    """Kernels do not check their indices, so whatever feeds them must."""
    if index.numel():
        low, high = (int(bound) for bound in torch.aminmax(index))
        if low < 0 or high >= size:
            raise IndexError(f"{name} {low if low < 0 else high} is outside [0, {size})")
