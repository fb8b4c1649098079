"""One job of a sweep, as its launcher sees it: given a folder and a worker, and its end noted."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import configure_log, setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from torchrec_gnn.cli import worker
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.ledger import Outcome
from torchrec_gnn.cli.plugin_defaults import as_typed
from torchrec_gnn.cli.records import job_config, with_absolute_paths
from torchrec_gnn.cli.streams import muted
from torchrec_gnn.cli.sweeps import Sweep
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import JOB, write_json
from torchrec_gnn.reporting.jobs import Job, name_of, values_of

log = logging.getLogger(__name__)


def run_in_sweep(composed: DictConfig, sweep: Sweep) -> float | None:
    hydra, ledger, refusal = HydraConfig.get(), sweep.ledger, None
    if composed.protocol == "auto":  # a sweep only compares, and so has no use for the last fit
        composed.protocol = "validation"
    try:
        kept = with_absolute_paths(config := job_config(composed))
    except (InputError, OmegaConfBaseException) as error:  # it still needs a folder, to say so in
        kept, refusal = as_typed(composed) | {"choices": dict(hydra.runtime.choices)}, error
    record = {"overrides": list(hydra.overrides.task), "swept": ledger.swept, "config": kept}
    title = f"#{hydra.job.num} {name_of(values_of(kept), ledger.swept)}".strip()
    with (
        muted() if sweep.launch.is_muted else nullcontext(),
        ledger.hold(record, Path(hydra.runtime.output_dir).resolve()) as job,
    ):
        verb = "had finished" if job.is_finished else "finished"
        result: float | str
        try:
            if refusal:
                result = _reported(refusal)
            else:
                # As plain values, since pickle cannot find the classes of Hydra's plugins.
                plain = OmegaConf.to_container(hydra, enum_to_str=True)
                result = worker.call(_work, plain, job, config, sweep, record)
        except worker.WorkerDied as error:
            result = _reported(error)
        if isinstance(result, str):
            ledger.announce(Outcome(True, f"{title} failed: {result}", str(job.folder)))
            if not job.is_finished:
                write_json(record | {"error": result}, job.folder / JOB)
            return None
    message = f"{title} {verb}: val/{config['eval']['monitor'].lower()} {result:.4f}"
    ledger.announce(Outcome(False, message, str(job.folder)))
    return result


def _reported(error: Exception) -> str:
    log.error(f"Error: {error}")
    return str(error)


def _work(
    hydra: Any, job: Job, config: dict[str, Any], sweep: Sweep, record: dict[str, Any]
) -> float | str:
    """In the worker, which is first set up as Hydra sets up a job's process."""
    with importing_torch():
        from torchrec_gnn.cli.attempt import attempt

    reuse_freed_memory()
    setup_globals()
    whole: Any = OmegaConf.create(config | {"hydra": hydra})
    HydraConfig.instance().cfg = whole
    configure_log(whole.hydra.job_logging, whole.hydra.verbose)
    with muted() if sweep.launch.is_muted else nullcontext():
        return attempt(job, config, sweep, record)
