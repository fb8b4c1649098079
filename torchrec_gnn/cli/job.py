"""One job: from a composed config to a finished run folder."""

import logging
from contextlib import chdir
from pathlib import Path
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from torchrec_gnn.cli.allocator import Trimmer, reuse_freed_memory
from torchrec_gnn.cli.logs import log_to_file, log_to_terminal
from torchrec_gnn.cli.records import job_config, keep_config
from torchrec_gnn.cli.schema import JobConfig, build, build_model
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting import print_summary
from torchrec_gnn.training import WandbTracker, fit
from torchrec_gnn.training.folder import claim
from torchrec_gnn.training.selection import monitored

log = logging.getLogger(__name__)

LOG = "train.log"


def run_job(composed: DictConfig) -> float | None:
    """The monitored validation metric, for a sweeper to optimise; None if the job failed.

    A failure is reported here and now, since a sweep would keep it until its last job ends.
    """
    reuse_freed_memory()
    # Relative paths mean what they did where the command was typed, even with hydra.job.chdir.
    with log_to_terminal(), chdir(HydraConfig.get().runtime.cwd):
        try:
            return _train(job_config(composed), Path(HydraConfig.get().runtime.output_dir))
        except (InputError, OmegaConfBaseException, OSError) as error:
            log.error(f"Error: {error}")
        except Exception as error:
            if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't alloc" in str(
                error
            ):
                log.error(
                    "Error: out of memory. Lower train.batch_size, sampler.num_negatives or "
                    f"model.embedding_dim. ({error})"
                )
            else:
                log.exception("Error: the job failed unexpectedly.")
    return None


def _train(config: dict[str, Any], folder: Path) -> float:
    job = JobConfig(**config)
    device = choose_device(job.device)
    loss, sampler = build("loss", job.loss), build("sampler", job.sampler)
    _protect_inputs(job, folder)
    with claim(folder, job.train.resume), log_to_file(folder / LOG):
        dataset = build("dataset", job.dataset)
        model = build_model(job.model, dataset)
        log.info(dataset)
        log.info(f"Training {job.model_name} on {device}, into {folder}")
        result = fit(
            model,
            dataset,
            loss,
            sampler,
            protocol=job.protocol,
            seed=job.seed,
            device=device,
            train=job.train,
            eval=job.eval,
            folder=folder,
            tracker=_JobTracker(job, config, folder),
        )
    print_summary(result.metrics, job.model_name)
    return monitored(result.metrics, job.eval.monitor, "val/")


def _protect_inputs(job: JobConfig, folder: Path) -> None:
    """The log is the one file of a run's that is opened even if it exists already."""
    for key in "path", "item_table":
        if Path(str(job.dataset.get(key))).expanduser().resolve() == (folder / LOG).resolve():
            raise InputError(
                f"this run's messages would go into dataset.{key}; choose another folder"
            )


class _JobTracker(WandbTracker):
    """Also keeps the config, once the run is sure to start: a refused resume must not edit it."""

    def __init__(self, job: JobConfig, config: dict[str, Any], folder: Path) -> None:
        hydra = HydraConfig.get()
        names = {"name": job.wandb.name or f"{job.model_name}-{job.choices['dataset']}"}
        if hydra.mode == RunMode.MULTIRUN:
            sweep = "-".join(Path(hydra.sweep.dir).resolve().parts[-2:])
            names["name"] += f"-{hydra.job.num}"
            names["group"] = job.wandb.group or sweep
        shown = {key: value for key, value in config.items() if key != "wandb"}
        super().__init__(job.wandb.model_copy(update=names), folder, shown)
        self.keep_config = lambda: keep_config(config, folder)
        self.trim = Trimmer()

    def start(self, recipe: dict[str, Any]) -> None:
        self.keep_config()
        super().start(recipe)

    def log(self, row: dict[str, float]) -> None:
        self.trim()  # between epochs, little is in use
        super().log(row)
