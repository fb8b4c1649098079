"""One job: from a composed config to a finished run folder."""

import logging
from pathlib import Path
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from torchrec_gnn.claim import claim
from torchrec_gnn.cli.allocator import Trimmer
from torchrec_gnn.cli.ledger import Ledger
from torchrec_gnn.cli.logs import log_to_file
from torchrec_gnn.cli.records import job_config, keep_config
from torchrec_gnn.cli.schema import JobConfig, build, build_model
from torchrec_gnn.cli.torchrun import Stopped, is_distributed, is_follower, joined, own_rank
from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import settled
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError, RankLostError
from torchrec_gnn.files import LOG
from torchrec_gnn.losses import Loss
from torchrec_gnn.options import TABLE_PATHS
from torchrec_gnn.ranks import Ranks
from torchrec_gnn.reporting import print_summary
from torchrec_gnn.reporting.jobs import decisive, digest, name_of, values_of
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training import WandbTracker, fit
from torchrec_gnn.training.memory import check_memory
from torchrec_gnn.training.recipe import Recipe
from torchrec_gnn.training.selection import monitored

log = logging.getLogger(__name__)

MAX_WANDB_NAME = 128


def run_alone(composed: DictConfig) -> float | None:
    """The monitored validation metric; None if the job failed, which it has reported."""
    folder = run = Path(HydraConfig.get().runtime.output_dir)
    try:
        job = JobConfig(**(config := job_config(composed)))
        with joined(job.device) as device:
            run = Ranks.of_default_group().of_first(folder) if is_distributed() else folder
            job = job.model_copy(update={"device": device})
            metrics = train(job, folder, JobTracker(job, config, folder))
    except (RankLostError, Stopped) as error:
        if own_rank() < 2:  # the second speaks too, as it may be the first that has ended
            log.error(f"Error: {error}. To go on, on any number of ranks: train.resume={run}")
        return None
    except Exception as error:
        report_failure(error)
        return None
    return monitored(metrics, job.eval.monitor, "val/")


def report_failure(error: Exception) -> str:
    """Logs the cause, and returns it. Only what the user cannot put right gets a traceback."""
    is_expected, cause = True, str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't alloc" in cause:
        cause = (
            "out of memory. Lower train.batch_size, sampler.num_negatives or "
            f"model.embedding_dim. ({error})"
        )
    elif not isinstance(error, InputError | OmegaConfBaseException | OSError):
        is_expected, cause = False, f"the job failed unexpectedly. {type(error).__name__}: {error}"
    log.error(f"Error: {cause}", exc_info=not is_expected)
    return cause


def train(job: JobConfig, folder: Path, tracker: JobTracker) -> dict[str, Any]:
    device = choose_device(job.device)
    loss, sampler = build("loss", job.loss), build("sampler", job.sampler)
    _protect_inputs(job, folder)
    with claim(folder, job.train.resume), log_to_file(folder / LOG):
        dataset = build("dataset", job.dataset)
        _refuse_too_large(job, dataset, loss, sampler, device)
        model = build_model(job.model, dataset, str(device))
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
            tracker=tracker,
            distributed=is_distributed(),
        )
    if not is_follower():
        print_summary(result.metrics, job.model_name)
    return result.metrics


def _refuse_too_large(
    job: JobConfig, dataset: Dataset, loss: Loss, sampler: Sampler, device: torch.device
) -> None:
    """Before the model's tables exist. Another's model may not bear being built without values."""
    if str(job.model.get("_target_")).startswith("torchrec_gnn.models."):
        with torch.device("meta"):
            outline = build_model(job.model, dataset, str(device))
        if outline.has_vectors:
            settings = settled(job.protocol, dataset), job.seed, job.train, job.eval
            check_memory(Recipe(dataset, outline, loss, sampler, *settings), device)


def _protect_inputs(job: JobConfig, folder: Path) -> None:
    """The log is the one file of a run's that is opened even if it exists already."""
    for key in TABLE_PATHS:
        table = job.dataset.get(key.removeprefix("dataset."))
        if Path(str(table)).expanduser().resolve() == (folder / LOG).resolve():
            raise InputError(f"this run's messages would go into {key}; choose another folder")


class JobTracker(WandbTracker):
    """Also keeps the config, once the run is sure to start: a refused resume must not edit it."""

    def __init__(
        self, job: JobConfig, config: dict[str, Any], folder: Path, sweep: Ledger | None = None
    ) -> None:
        values, swept = values_of(config), sweep.swept if sweep else []
        plain = f"{job.model_name}-{job.choices['dataset']}"

        def name(keys: list[str]) -> str:
            words = filter(None, [job.wandb.name, name_of(values, keys)])
            return (" ".join(words) or plain)[:MAX_WANDB_NAME]

        names = {"name": name(swept)}
        if sweep and not job.wandb.group:
            names["group"] = "-".join(sweep.folder.parts[1:][-2:])[-MAX_WANDB_NAME:]
        shown = {key: value for key, value in config.items() if key != "wandb"}
        # Sweeps that share a folder may share names too, which the digest keeps from being pooled.
        setting = digest(decisive(config, swept) | {"seed": None})[:6]
        varied = dict.fromkeys(["model", *(key for key in swept if key != "seed")])
        shown["variant"] = f"{name(list(varied))} #{setting}"
        shown["model_loss"] = name_of(values, ["model", "loss"])
        super().__init__(job.wandb.model_copy(update=names), folder, shown)
        self.job_config, self.job_folder, self.trim = config, folder, Trimmer()

    def start(self, recipe: dict[str, Any]) -> None:
        for config in self.job_config, self.config or {}:
            config["protocol"] = recipe["protocol"]  # what "auto" came to
        keep_config(self.job_config, self.job_folder)
        self.name_data(recipe["data"]["fingerprint"])
        super().start(recipe)

    def name_data(self, fingerprint: str) -> None:
        """For the workspace to group by, so that it pools no runs across data or protocols."""
        words = self.job_config["choices"]["dataset"], fingerprint, self.job_config["protocol"]
        self.config = (self.config or {}) | {"data": " ".join(map(str, words))}

    def log(self, row: dict[str, float]) -> None:
        self.trim()  # between epochs, little is in use
        super().log(row)
