"""Whether a difference is more than noise."""

import statistics
import zipfile
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from torchrec_gnn.files import PER_USER
from torchrec_gnn.reporting.jobs import Job

CONFIDENCE = 0.95


class Spread(NamedTuple):
    mean: float
    sd: float | None
    """The sample standard deviation over seeds; None for one seed."""

    @classmethod
    def of(cls, values: Iterable[float]) -> Spread:
        values = list(values)
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)


class Comparison(NamedTuple):
    """A paired t-test over users, of an entry's values less the leader's."""

    low: float
    high: float
    """The confidence interval of the mean difference."""
    p: float


def per_user(jobs: Sequence[Job], metric: str) -> np.ndarray | None:
    """Each user's test value, averaged over the jobs. None unless every job has kept them."""
    columns = []
    for job in jobs:
        try:
            with np.load(job.folder / PER_USER) as arrays:
                columns.append(arrays[metric])
        except OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile:
            return None
    is_whole = all(len(column) == jobs[0].metrics["data/users_tested"] for column in columns)
    return np.array(columns, np.float64).mean(axis=0) if is_whole else None


def compare(values: np.ndarray | None, leader: np.ndarray | None) -> Comparison | None:
    if values is None or leader is None or len(values) < 2:
        return None
    differences = values - leader
    if np.ptp(differences) == 0:  # the t statistic would divide by zero
        return Comparison(shift := float(differences[0]), shift, float(shift == 0))
    test = stats.ttest_1samp(differences, 0)
    return Comparison(*map(float, (*test.confidence_interval(CONFIDENCE), test.pvalue)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that a threshold bounds the chance of any false finding among all of them."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
