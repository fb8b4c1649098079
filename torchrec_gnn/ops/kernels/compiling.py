"""How a function becomes a kernel, and how kernels share the threads."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numba
import torch

from torchrec_gnn.forks import delays_forks

# Without OpenMP, Numba uses its workqueue layer, which aborts if two threads enter it.
_one_at_a_time = threading.Lock()
_set = threading.local()  # Numba's count is per thread too


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """`njit`, cached on disk where it can be. Other kernels cannot call a `parallel` one."""
    if function is None:
        return functools.partial(kernel, **options)
    try:
        compiled = numba.njit(function, cache=True, **options)
    except RuntimeError:  # none of Numba's cache folders can be written to
        compiled = numba.njit(function, **options)
    return _alone(compiled) if options.get("parallel") else compiled


def _alone(function: Callable) -> Callable:
    @delays_forks
    @functools.wraps(function, updated=())
    def call(*arguments: Any) -> Any:
        with _one_at_a_time:
            return function(*arguments)

    return call


def follow_torch_threads() -> None:
    if (threads := torch.get_num_threads()) != getattr(_set, "threads", None):
        _set_threads(threads)


@_alone
def _set_threads(threads: int) -> None:
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    # The two share an OpenMP runtime, whose thread count Numba overwrites when it starts.
    torch.set_num_threads(threads)
    _set.threads = threads
