"""Which job of a sweep has which folder, and how each ended. Safe across processes."""

import itertools
import json
import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import JOB, write_json
from torchrec_gnn.reporting.jobs import Job, decisive, digest, find_jobs

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    failed: bool
    message: str
    folder: str


@dataclass(frozen=True)
class Ledger:
    """A job is known by its config, so a sweep may be reordered or extended between commands.

    The hidden `books` only spare each job a search: every command rebuilds them from the folders.
    """

    folder: Path
    swept: list[str]
    command: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def books(self) -> Path:
        return self.folder / ".sweep"

    @property
    def journal(self) -> Path:
        return self.books / f"{self.command}.journal"

    def open(self) -> None:
        try:
            self.books.mkdir(parents=True, exist_ok=True)
            self.journal.touch()
        except OSError as error:
            raise InputError(f"cannot make the sweep's folder: {error}") from None
        with filelock.FileLock(self.books / "lock"):
            # Of two folders with one config, the finished one is noted last, and stays.
            for job in sorted(find_jobs(self.folder), key=lambda job: job.is_finished):
                if key := self._key_in(job.folder):
                    self._note(key, job.folder)

    @contextmanager
    def hold(self, record: dict[str, Any], wanted: Path) -> Iterator[Job]:
        """The folder that has this job already, or else a new one: `wanted`, if that is free."""
        key = self._key(record["config"])
        lock = filelock.FileLock(self.books / f"{key}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log.info("Waiting for another process that is running this job.")
            lock.acquire()
        try:
            with filelock.FileLock(self.books / "lock"):
                folder = self._recall(key) or self._assign(key, record, wanted)
                if folder != wanted:
                    with suppress(OSError):  # Hydra made it; it goes only if it is still empty
                        wanted.rmdir()
            yield Job(folder)
        finally:
            lock.release()

    def announce(self, outcome: Outcome) -> None:
        with filelock.FileLock(self.books / "lock"), self.journal.open("a") as file:
            file.write(json.dumps(outcome) + "\n")

    def _recall(self, key: str) -> Path | None:
        if not (self.books / key).exists():
            return None
        folder = (self.folder / os.fsdecode((self.books / key).read_bytes())).resolve()
        return folder if self._key_in(folder) == key else None

    def _assign(self, key: str, record: dict[str, Any], wanted: Path) -> Path:
        numbered = (self.folder / str(number) for number in itertools.count())
        folder = next(filter(_is_free, itertools.chain([wanted], numbered)))
        folder.mkdir(parents=True, exist_ok=True)
        write_json(record, folder / JOB)
        self._note(key, folder)
        return folder

    def _note(self, key: str, folder: Path) -> None:
        """Relative, so that a copy of the sweep does not lead back to the original."""
        (self.books / key).write_bytes(os.fsencode(os.path.relpath(folder, self.folder)))

    def _key(self, config: dict[str, Any]) -> str:
        return digest(decisive(config, self.swept))

    def _key_in(self, folder: Path) -> str | None:
        try:
            return self._key(Job(folder).config)
        except InputError:  # the job of a damaged config is run again, in another folder
            return None


def _is_free(folder: Path) -> bool:
    """A command that was killed as it took the folder has left half a file there."""
    return not folder.exists() or (
        folder.is_dir() and all(file.match(".*.partial") for file in folder.iterdir())
    )
