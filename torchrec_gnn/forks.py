"""Leaves a forked process able to compute, on as many threads as its parent.

A child inherits every lock and thread pool, but only the thread that forked. So a fork first waits
for the other threads' work, and ends its own OpenMP threads, which start again when next needed.
"""

import ctypes
import functools
import logging  # noqa: F401  (its fork handler takes a lock, and so must run after ours)
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack

OMP_PAUSE_SOFT = 1

_own = threading.local()
_locks: weakref.WeakSet = weakref.WeakSet()  # one per thread, so that threads wait for no other
_forking, _held = threading.RLock(), ExitStack()


def delays_forks[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Another thread's fork waits until the function returns."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not hasattr(_own, "lock"):
            with _forking:
                _own.lock = threading.RLock()
                _locks.add(_own.lock)
        with _own.lock:
            return function(*args, **kwargs)

    return call


def _before_fork() -> None:
    _forking.acquire()
    for lock in list(_locks):
        _held.enter_context(lock)
    from threadpoolctl import ThreadpoolController  # slow to import, and few processes fork

    # GNU OpenMP has no fork handler, so a child would wait for its parent's threads for ever.
    for runtime in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if pause := getattr(runtime.dynlib, "omp_pause_resource_all", None):  # since GCC 9
            pause(OMP_PAUSE_SOFT)


def _after_fork() -> None:
    _held.close()
    _forking.release()


def _in_child() -> None:
    _after_fork()
    # Numba kills any child of the process that launched its OpenMP layer, for fear of the threads
    # that were ended above. Launching no threads makes this process the one that launched it.
    if layer := sys.modules.get("numba.np.ufunc.omppool"):
        ctypes.CFUNCTYPE(None, ctypes.c_int)(layer.launch_threads)(0)
    # This rebuilds PyTorch's own pool, which fails if two new threads come to do so at once.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(torch.get_num_threads())


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
