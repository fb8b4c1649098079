"""A folder's jobs, pooled over seeds and ranked, apart for each data set and protocol."""

import os
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import METRICS
from torchrec_gnn.options import TABLE_PATHS
from torchrec_gnn.reporting.jobs import GROUPS, Job, decisive, digest, find_jobs, key_of, name_of
from torchrec_gnn.reporting.published import Published, published_for_run
from torchrec_gnn.reporting.significance import Comparison, Spread, compare, holm, per_user

DEFAULT_METRIC = "recall@20"
# Jobs that differ in any of these were not set the same test.
TEST = "data/fingerprint", "protocol", "data/test", "data/users_tested"
SAMPLES = "data/users_validated", "data/users_testable"  # only where there is one
OF_A_BOARD = {"seed", "dataset", "dataset.seed", "dataset.path", "protocol"}
NEEDED = (*TEST, "data/name", "data/users", "data/items", "best_epoch")


@dataclass
class Entry:
    """The jobs that differ only in their seed."""

    jobs: list[Job]
    setting: dict[str, Any]
    """The values that decide the result."""
    name: str = ""
    comparison: Comparison | None = None
    """With the leader, on test. Its p is adjusted for the number of entries."""

    @cached_property
    def values(self) -> dict[str, Any]:
        return self.jobs[0].values | self.setting

    @cached_property
    def published(self) -> Published | None:
        return published_for_run(self.jobs[0].config, self.jobs[0].metrics)

    @cached_property
    def seconds(self) -> float:
        """Of training, up to the chosen epoch."""
        return statistics.fmean(
            job.metrics.get("time/to_best_s")  # which older runs lack
            or sum(row.get("time/epoch_s", 0) for row in job.history[: job.metrics["best_epoch"]])
            for job in self.jobs
        )

    def spread(self, key: str) -> Spread:
        return Spread.of(job.metrics[key] for job in self.jobs)


@dataclass
class Board:
    entries: list[Entry]
    """From the best validation mean down."""
    metric: str
    varied: list[str]
    """The keys that were set on a command line, and that differ between entries."""
    facts: dict[str, Any]
    """One job's metrics, for what all have in common: the data and the protocol."""

    @property
    def second_metric(self) -> str:
        name, _, k = self.metric.partition("@")
        return f"{'ndcg' if name == 'recall' else 'recall'}@{k}"


class Problem(NamedTuple):
    folder: str
    name: str
    cause: str


@dataclass
class Report:
    folder: Path
    boards: list[Board] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The jobs that failed, have not finished or cannot be ranked."""

    @classmethod
    def of(cls, folder: str | Path, metric: str | None = None) -> Self:
        """Reads every run in or below `folder`. `metric` defaults to what chose their epochs."""
        if not (root := Path(folder).expanduser()).is_dir():
            raise InputError(f"{folder} is not a folder")
        if not (jobs := list(find_jobs(root))):
            raise InputError(f"there are no runs in or below {folder}")
        return cls.of_jobs(root, jobs, metric and metric.lower())

    @classmethod
    def of_jobs(cls, folder: Path, jobs: Iterable[Job], metric: str | None = None) -> Self:
        report, causes = cls(folder), {job: _why_unusable(job) for job in jobs}
        usable = [job for job, cause in causes.items() if cause is None]
        if metric and usable and not any(f"val/{metric}" in job.metrics for job in usable):
            known = [key[4:] for key in usable[0].metrics if key.startswith("val/")]
            raise InputError(f"no job evaluated {metric}; choose from {', '.join(known)}")
        for group in grouped(usable, lambda job: tuple(map(job.metrics.get, TEST + SAMPLES))):
            chosen = metric or Counter(map(_monitor, group)).most_common(1)[0][0]
            lacking = {job for job in group if f"val/{chosen}" not in job.metrics}
            causes |= dict.fromkeys(lacking, f"it did not evaluate {chosen}")
            if ranked := [job for job in group if job not in lacking]:
                report.boards.append(_board(ranked, chosen))
        report.problems = [
            Problem(os.path.relpath(job.folder, folder), _described(job), cause)
            for job, cause in causes.items()
            if cause is not None
        ]
        return report


def grouped[T](things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def _why_unusable(job: Job) -> str | None:
    try:
        if not job.is_finished:
            return job.record.get("error") or "not finished: it is running, or was interrupted"
        # Reading them now finds any damage.
        _ = job.record, job.values, job.overrides, job.history, job.breakdown
        if missing := [key for key in NEEDED if key not in job.metrics]:
            return f"its {METRICS} has no {missing[0]}"
    except (InputError, OSError) as error:
        return str(error)
    return None


def _described(job: Job) -> str:
    try:
        return name_of(job.values, job.record.get("swept") or list(map(key_of, job.overrides)))
    except InputError, OSError:
        return ""


def _monitor(job: Job) -> str:
    evaluated = [key[4:] for key in job.metrics if key.startswith("val/")]
    fallback = DEFAULT_METRIC if DEFAULT_METRIC in evaluated or not evaluated else evaluated[0]
    return job.values.get("eval.monitor", fallback).lower().partition("+")[0]


def _board(jobs: list[Job], metric: str) -> Board:
    swept = {key for job in jobs for key in job.record.get("swept", [])}

    def setting(job: Job) -> dict[str, Any]:
        values = decisive(job.config, swept) or {"folder": job.folder}
        # The data's content counts, and not where it lay.
        ignored = {"seed", *{*TABLE_PATHS} - swept}
        content = {key: job.metrics.get(key) for key in ("data/weights", "data/features")}
        return {key: value for key, value in values.items() if key not in ignored} | content

    entries = [
        Entry(_one_per_seed(same), setting(same[0]))
        for same in grouped(jobs, lambda job: digest(setting(job)))
    ]
    varied = _name(entries)
    entries.sort(key=lambda entry: -entry.spread(f"val/{metric}").mean)
    leader = per_user(entries[0].jobs, metric)
    tests = [(entry, compare(per_user(entry.jobs, metric), leader)) for entry in entries[1:]]
    made = [(entry, test) for entry, test in tests if test is not None]
    for (entry, test), p in zip(made, holm([test.p for _, test in made]), strict=True):
        entry.comparison = test._replace(p=p)
    return Board(entries, metric, varied, jobs[0].metrics)


def _one_per_seed(jobs: list[Job]) -> list[Job]:
    """A repeat of a seed is no further evidence, so only the latest counts."""
    return [
        max(repeats, key=lambda job: (job.folder / METRICS).stat().st_mtime)
        for repeats in grouped(jobs, lambda job: job.values.get("seed"))
    ]


def _name(entries: list[Entry]) -> list[str]:
    """Names each entry by what its own command set of the keys that vary. Returns those keys."""
    # A key that was set by interpolation only follows another. A sweeper escapes the brace.
    own = [
        [key_of(text) for text in entry.jobs[0].overrides if not re.search(r"\$\\?\{", str(text))]
        for entry in entries
    ]
    candidates = dict.fromkeys([*GROUPS, *(key for keys in own for key in keys)])
    was_set = {"model", *(key for keys in own for key in keys)}
    decides = {*GROUPS, *(key for entry in entries for key in entry.setting)}
    varied = _differing(entries, [key for key in candidates if key in was_set & decides])
    for entry, keys in zip(entries, own, strict=True):
        if not ("experiment" in varied and "experiment" in keys):
            keys.append("model")
        # A swept key is named even if only one of its values has a result.
        swept = set(entry.jobs[0].record.get("swept", [])) - OF_A_BOARD
        named = [key for key in candidates if key in swept or (key in varied and key in keys)]
        entry.name = name_of(entry.values, named)
    for alike in grouped(entries, lambda entry: entry.name):
        # As after a resume, whose command line does not repeat the settings.
        keys = list(
            dict.fromkeys(key for entry in alike for key in entry.setting if key != "folder")
        )
        further = _differing(alike, keys)
        for entry in alike:
            words = filter(None, [entry.name, name_of(entry.values, further, exact=True)])
            model = name_of(entry.values, ["model"])
            entry.name = " ".join(words) or model or entry.jobs[0].folder.resolve().as_posix()
    return varied


def _differing(entries: list[Entry], keys: Sequence[str]) -> list[str]:
    return [
        key
        for key in keys
        if any(entry.values.get(key) != entries[0].values.get(key) for entry in entries)
    ]
