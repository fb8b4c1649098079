"""A sweep as the command sees it: from before the first job to the leaderboard."""

import json
import math
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from torchrec_gnn.cli.launchers import Launch, share_machine, show_gpus
from torchrec_gnn.cli.ledger import Ledger, Outcome
from torchrec_gnn.cli.plugin_defaults import apply_defaults, as_typed, kind_of
from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting.jobs import Job, find_jobs

SECONDS_PER_LOOK = 0.5


class Sweep(Callback):
    """Hydra makes one per command, and sends a copy of it to wherever a job runs."""

    current: ClassVar[Sweep | None] = None
    watcher: ClassVar[Watcher | None] = None
    ledger: Ledger
    launch: Launch
    is_search: bool

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            self._prepare(config)
            Sweep.watcher = Watcher(self)
        except Exception as error:  # Hydra would turn it into a warning, and go on without us
            sys.exit(f"Error: {error}")

    def on_job_start(self, config: DictConfig, **kwargs: Any) -> None:
        Sweep.current = self if hasattr(self, "ledger") else None
        if Sweep.current:
            show_gpus(self.launch, config)

    def _prepare(self, config: DictConfig) -> None:
        apply_defaults(config)
        sweeper, swept = config.hydra.sweeper, _swept(config)
        self.is_search = kind_of(sweeper) == "OptunaSweeper"
        if self.is_search and "paper" in [config.protocol, *_options(swept.get("protocol"))]:
            raise InputError("a search under protocol=paper would tune on the test split")
        if self.is_search and (lucky := {"seed", "dataset.seed"} & swept.keys()):
            raise InputError(
                f"a search over {min(lucky)} would only find the luckiest one. Search with one, "
                "then sweep the best settings over several"
            )
        self.ledger = Ledger(Path(str(config.hydra.sweep.dir)).resolve(), list(swept))
        self.ledger.open()
        at_once = sweeper.n_jobs if self.is_search else math.prod(map(_length, swept.values()))
        self.launch = share_machine(config, at_once)


class Watcher:
    """Follows the jobs' outcomes, and shows them as they come where the jobs have no terminal."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.outcomes = sweep, list[Outcome]()
        self._position = 0
        self._on_kill = signal.getsignal(signal.SIGTERM)
        if sweep.launch.is_muted:  # joblib ends its workers on an exception, and not on a signal
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()
        self._look()
        self.sweep.ledger.journal.unlink()
        if self.sweep.launch.is_muted:
            signal.signal(signal.SIGTERM, self._on_kill)

    def _follow(self) -> None:
        while self.sweep.launch.is_unseen and not self._stop.wait(SECONDS_PER_LOOK):
            self._look()

    def _look(self) -> None:
        # Opened anew each time, since a network file system may not show an open file's growth.
        with self.sweep.ledger.journal.open("rb") as journal:
            journal.seek(self._position)
            for line in journal:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    self.outcomes.append(Outcome(*json.loads(line)))
                    if self.sweep.launch.is_unseen:
                        print(self.outcomes[-1].message, file=sys.stderr)


@contextmanager
def ending_in_a_leaderboard() -> Iterator[None]:
    """Does nothing unless a sweep starts inside it."""
    Sweep.watcher = None
    try:
        yield
    except BaseException as error:
        if (watcher := _stopped_watcher()) is None or not _has_begun(watcher, error):
            raise
        folder = shlex.quote(str(watcher.sweep.ledger.folder))
        print(f"To go on, repeat the command with hydra.sweep.dir={folder}", file=sys.stderr)
        if not isinstance(error, Exception):
            raise
        _print_leaderboard(watcher)
        # Each launcher and sweeper has its own exceptions for a process that was killed.
        raise InputError(f"the sweep ended early. {type(error).__name__}: {error}") from None
    if (watcher := _stopped_watcher()) is not None:
        _print_leaderboard(watcher)
        failures = [outcome.failed for outcome in watcher.outcomes]
        if all(failures) if watcher.sweep.is_search else any(failures):
            raise InputError(f"{sum(failures)} of {len(failures)} jobs failed")


def _stopped_watcher() -> Watcher | None:
    watcher, Sweep.watcher = Sweep.watcher, None
    if watcher is not None:
        watcher.stop()
    return watcher


def _has_begun(watcher: Watcher, error: BaseException) -> bool:
    """Hydra composes every job before it starts one, and its errors have their own messages."""
    from_hydra = type(error).__module__.startswith(("hydra.errors", "omegaconf", "yaml"))
    return bool(watcher.outcomes) or not from_hydra


def _print_leaderboard(watcher: Watcher) -> None:
    from torchrec_gnn.reporting import Report, print_report  # loads SciPy

    folder = watcher.sweep.ledger.folder
    if watcher.outcomes:
        # An interpolation in hydra.sweep.dir puts jobs outside the folder.
        own = (Job(Path(outcome.folder)) for outcome in watcher.outcomes)
        print_report(Report.of_jobs(folder, dict.fromkeys([*find_jobs(folder), *own])))
        print(
            f"For plots and files: torchrec-gnn report {shlex.quote(str(folder))}", file=sys.stderr
        )


def _swept(config: DictConfig) -> dict[str, Override]:
    in_files = as_typed(config.hydra.sweeper).get("params") or {}
    typed = [
        *(f"{key}={value}" for key, value in in_files.items()),
        *as_typed(config.hydra.overrides.task),
    ]
    given = OverridesParser.create().parse_overrides(typed)
    last = {override.key_or_group: override for override in given}
    return {key: override for key, override in last.items() if override.is_sweep_override()}


def _options(override: Override | None) -> list[str]:
    return list(override.sweep_string_iterator()) if override else []


def _length(override: Override) -> int:
    """A glob is not counted out: taking it for many only sizes the pool for the whole machine."""
    is_listed = override.is_range_sweep() or (
        override.is_choice_sweep() and "GLOB" not in str(override.value_type)
    )
    return len(_options(override)) if is_listed else 2**16
