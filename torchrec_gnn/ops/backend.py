"""Chooses between plain PyTorch and the compiled CPU kernels."""

import time
from collections.abc import Callable
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

# Multiply-adds in one call. Below this a job would spend longer loading a kernel than it saves.
MIN_KERNEL_WORK = 2**22
AS_IF_ON_A_GPU = False  # lets a machine without one test the code that it would run


def can_read(tensor: Tensor) -> bool:
    """Whether its values are at hand. Reading a GPU's would wait for all the work before them."""
    return tensor.is_cpu and not AS_IF_ON_A_GPU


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
