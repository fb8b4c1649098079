"""One job of a sweep: skipped if it has finished, resumed if it was broken off, or else started."""

import logging
import os
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from torchrec_gnn.cli.job import JobTracker, report_failure, train
from torchrec_gnn.cli.launchers import own_device
from torchrec_gnn.cli.ledger import Outcome
from torchrec_gnn.cli.plugin_defaults import as_typed
from torchrec_gnn.cli.records import job_config, with_absolute_paths
from torchrec_gnn.cli.schema import JobConfig, build
from torchrec_gnn.cli.sweeps import Sweep
from torchrec_gnn.errors import DamagedError, InputError
from torchrec_gnn.files import JOB, write_json
from torchrec_gnn.reporting.jobs import Job, name_of, values_of
from torchrec_gnn.training.folder import RESULTS
from torchrec_gnn.training.selection import monitored

log = logging.getLogger(__name__)


def run_in_sweep(composed: DictConfig, sweep: Sweep) -> float | None:
    hydra, ledger = HydraConfig.get(), sweep.ledger
    config = _best_effort(composed)
    record = {"overrides": list(hydra.overrides.task), "swept": ledger.swept, "config": config}
    title = f"#{hydra.job.num} {name_of(values_of(config), ledger.swept)}".strip()
    with ExitStack() as stack:
        if sweep.launch.is_muted:
            nowhere = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            stack.enter_context(redirect_stdout(nowhere))
            stack.enter_context(redirect_stderr(nowhere))
        job = stack.enter_context(ledger.hold(record, Path(hydra.runtime.output_dir).resolve()))
        was_finished = job.is_finished
        try:
            if was_finished:
                monitor, metrics = _revisit(job, job_config(composed), sweep)
            else:
                write_json(record, job.folder / JOB)  # without an earlier attempt's error
                monitor, metrics = _run(job, job_config(composed), sweep, record)
            objective = monitored(metrics, monitor, "val/")
        except Exception as error:
            if isinstance(error, DamagedError):
                error = InputError(f"{error}. To run this job afresh, delete {job.folder}")
            cause = report_failure(error)
            ledger.announce(Outcome(True, f"{title} failed: {cause}", str(job.folder)))
            if not was_finished:
                write_json(record | {"error": cause}, job.folder / JOB)
            return None
    verb = "had finished" if was_finished else "finished"
    message = f"{title} {verb}: val/{monitor} {objective:.4f}"
    ledger.announce(Outcome(False, message, str(job.folder)))
    return objective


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
            f"the data has changed since this job finished in {job.folder}. "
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


def _best_effort(composed: DictConfig) -> dict[str, Any]:
    """A job whose config cannot be resolved still needs a folder, to say so in."""
    try:
        return with_absolute_paths(job_config(composed))
    except InputError, OmegaConfBaseException:
        return as_typed(composed) | {"choices": dict(HydraConfig.get().runtime.choices)}
