"""The process that runs a sweep's jobs, so that one that is killed does not take the sweep along.

It serves job after job, as starting it takes seconds. It is spawned, as CUDA and GNU OpenMP do not
survive a fork.
"""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable
from contextlib import chdir, suppress
from multiprocessing.connection import Connection
from typing import Any, ClassVar

from tqdm import tqdm

from torchrec_gnn.cli.logs import log_to_terminal
from torchrec_gnn.cli.streams import write_any_text

SECONDS_TO_END = 20  # more than W&B takes to close a run, less than submitit allows


class WorkerDied(Exception):
    pass


class Worker:
    current: ClassVar[Worker | None] = None

    def __init__(self) -> None:
        self.environment = dict(os.environ)
        # Within joblib's workers the default is "loky", which the new process would not know.
        multiprocessing.set_start_method("spawn", force=True)
        self.connection, theirs = multiprocessing.Pipe()
        handled = [
            number for number in signal.valid_signals() if callable(signal.getsignal(number))
        ]
        self.process = multiprocessing.Process(target=_serve, args=(theirs, handled))
        self.process.start()
        theirs.close()
        # At exit, multiprocessing waits for its processes, and in a joblib worker before `atexit`.
        self.close = multiprocessing.util.Finalize(None, self._close, exitpriority=0)

    def _close(self) -> None:
        self.connection.close()
        try:
            self.process.join(SECONDS_TO_END)
        finally:
            self.process.kill()


def call[T](function: Callable[..., T], *arguments: Any) -> T:
    """In the worker, with this process's working directory and environment variables."""
    worker = Worker.current
    if worker and not (worker.process.is_alive() and worker.environment == os.environ):
        worker.close()  # libraries read their variables once, so a change needs a new process
        worker = None
    Worker.current = worker = worker or Worker()
    try:
        worker.connection.send((os.getcwd(), function, arguments))  # noqa: PTH109
        return worker.connection.recv()
    except EOFError, ConnectionError:
        worker.process.join()
        raise WorkerDied(_cause(worker.process.exitcode or 0)) from None
    except BaseException:
        if worker.process.pid and worker.process.is_alive():
            os.kill(worker.process.pid, signal.SIGINT)
        Worker.current = None
        worker.close()
        raise


def _cause(exit_code: int) -> str:
    if exit_code == -9:
        return "its process was killed, as the system does when memory runs out"
    if exit_code < 0:
        return f"its process was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"its process ended with exit code {exit_code}"


def _serve(connection: Connection, handled: list[int]) -> None:
    # Slurm signals every process of a job, and it is for the launcher to decide what follows.
    for number in handled:
        signal.signal(number, _interrupt_once if number == signal.SIGINT else lambda *_: None)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, reported as leaked after a kill
    write_any_text()
    with log_to_terminal(), suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            folder, function, arguments = connection.recv()
            with chdir(folder):
                connection.send(function(*arguments))


def _interrupt_once(*_: Any) -> None:
    """Ctrl-C comes from both the terminal and the parent, and the job needs time to end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
