"""A sweep's job within its worker: skipped if it has finished, resumed if it can be, or started."""

import logging
from typing import Any

from torchrec_gnn.claim import RESULTS
from torchrec_gnn.cli.job import JobTracker, report_failure, train
from torchrec_gnn.cli.launchers import own_device
from torchrec_gnn.cli.schema import JobConfig, build
from torchrec_gnn.cli.sweeps import Sweep
from torchrec_gnn.errors import DamagedError, InputError
from torchrec_gnn.files import JOB, write_json
from torchrec_gnn.reporting.jobs import Job
from torchrec_gnn.training.selection import monitored

log = logging.getLogger(__name__)


def attempt(job: Job, config: dict[str, Any], sweep: Sweep, record: dict[str, Any]) -> float | str:
    """The monitored validation metric, or the cause of a failure, which it has reported."""
    try:
        if job.is_finished:
            monitor, metrics = _revisit(job, config, sweep)
        else:
            write_json(record, job.folder / JOB)  # without an earlier attempt's error
            monitor, metrics = _run(job, config, sweep, record)
        return monitored(metrics, monitor, "val/")
    except Exception as error:
        if isinstance(error, DamagedError):
            error = InputError(f"{error}. To run this job afresh, delete {job.folder}")
        return report_failure(error)


def _run(
    job: Job, config: dict[str, Any], sweep: Sweep, record: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    if any((job.folder / name).exists() for name in RESULTS):
        config["train"]["resume"] = str(job.folder)
    if sweep.launch.shares_gpus:
        config["device"] = own_device(config["device"], sweep.ledger.books)
    settings = JobConfig(**config)
    tracker = _Tracker(settings, config, job.folder, sweep.ledger)
    tracker.record = record
    return settings.eval.monitor, train(settings, job.folder, tracker)


def _revisit(job: Job, config: dict[str, Any], sweep: Sweep) -> tuple[str, dict[str, Any]]:
    settings = JobConfig(**config)
    then = {"fingerprint": job.metrics["data/fingerprint"]} | job.record.get("data", {})
    if not then.items() <= build("dataset", settings.dataset).fingerprints.items():
        raise InputError(
            f"the data has changed, or its split has, since this job finished in {job.folder}. "
            "Choose another hydra.sweep.dir for the new data"
        )
    log.info(f"Skipping it, as it has finished in {job.folder}")
    tracker = JobTracker(settings, config, job.folder, sweep.ledger)
    tracker.name_data(then["fingerprint"])
    tracker.catch_up(job.history, job.breakdown, job.metrics)
    return settings.eval.monitor, job.metrics


class _Tracker(JobTracker):
    """Also notes the data, for a later command to tell whether the result is still current."""

    record: dict[str, Any]

    def start(self, recipe: dict[str, Any]) -> None:
        write_json(self.record | {"data": recipe["data"]}, self.job_folder / JOB)
        super().start(recipe)
