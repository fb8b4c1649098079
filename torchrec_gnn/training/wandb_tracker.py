"""A run on Weights & Biases."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from torchrec_gnn.files import MODEL
from torchrec_gnn.reporting.charts import CHARTS, DEFAULT_PROJECT, labelled
from torchrec_gnn.training.settings import WandbSettings
from torchrec_gnn.training.trackers import Tracker

log = logging.getLogger(__name__)

UNFINISHED = ".wandb-unfinished"  # the W&B run's id and owner, until that run has all the results


class WandbTracker(Tracker):
    """One W&B run, which gets the settings and the metrics and nothing from the data.

    Args:
        folder: Where W&B keeps its files, unless `WANDB_DIR` is set. A run that this user broke
            off in this folder goes on as the same W&B run.
        config: Shown as the run's config, in place of the recipe.
    """

    def __init__(
        self,
        settings: WandbSettings | None = None,
        folder: Path | None = None,
        config: dict[str, Any] | None = None,
    ) -> None:
        self.settings, self.folder, self.config = settings or WandbSettings(), folder, config
        self.run: Any = None
        self._rows: list[dict[str, float]] = []
        self._num_sent, self._metric, self._has_gaps = 0, "", False

    def start(self, recipe: dict[str, Any]) -> None:
        self._open(self.config or recipe, recipe.get("eval", {}).get("monitor"))

    def catch_up(
        self,
        history: list[dict[str, float]],
        breakdown: dict[str, list[dict[str, Any]]],
        metrics: dict[str, Any],
    ) -> None:
        """Completes the W&B run of a job that was killed just after it had saved its results."""
        if self.folder and self.config and self._unfinished_id():
            self._open(self.config, self.config["eval"]["monitor"])
            for row in history:
                self.log(row)
            self.log_breakdown(breakdown)
            self.finish(metrics, self.folder / MODEL)

    def log(self, row: dict[str, float]) -> None:
        self._rows.append(row)
        if self.run is not None and not self._has_gaps and len(self._rows) > self._num_sent:
            self._has_gaps = True  # unless the call succeeds
            with self._surviving("W&B stopped logging"):
                self.run.log(row)
                self._has_gaps = False

    def log_breakdown(self, tables: dict[str, list[dict[str, Any]]]) -> None:
        if self.run is None:
            return
        import wandb

        with self._surviving("W&B has no charts for this run"):
            charts = {}
            for name, chart in CHARTS.items():
                rows = [labelled(row, self._metric) for row in tables[name]]
                table = wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
                charts[chart.key] = wandb.plot_table(
                    chart.spec, table, chart.fields, {"title": chart.title}
                )
            self.run.log(charts)

    def finish(self, metrics: dict[str, Any] | None, model_file: Path | None) -> None:
        if self.run is None:
            return
        run, self.run = self.run, None
        with self._surviving("W&B could not finish its run"):
            if metrics is not None:
                # Left alone, the summary would hold the last epoch's numbers, not the chosen one's.
                for row in self._rows:
                    if row["epoch"] == metrics.get("best_epoch"):
                        run.summary.update(row)
                run.summary.update(metrics)
            if self.settings.upload_model and model_file is not None:
                run.log_artifact(model_file, name=f"model-{run.id}", type="model")
            run.finish(exit_code=1 if metrics is None else 0)
            if metrics is not None and self.folder and not self._has_gaps:
                (self.folder / UNFINISHED).unlink(missing_ok=True)

    def _open(self, config: dict[str, Any], monitor: str | None) -> None:
        self._rows, self._has_gaps = [], False
        self._metric = f"recall@{(monitor or '@20').rpartition('@')[2]}"
        mode: str = self.settings.mode
        if mode == "auto":
            mode = os.environ.get("WANDB_MODE") or mode
        if mode == "disabled":
            return
        import wandb  # takes a second, and may be absent where it is disabled

        if mode in ("auto", "online"):
            with self._surviving("W&B stays offline, as going online failed"):
                if self._may_go_online(wandb, asked=mode == "online"):
                    self.run = self._init(wandb, "online", config)
                    log.info(f"W&B: {self.run.url}")
        if self.run is None:
            with self._surviving("W&B could not start"):
                self.run = self._init(wandb, "offline", config)
                log.info(f"W&B is offline. To upload later: wandb sync {Path(self.run.dir).parent}")

    @contextmanager
    def _surviving(self, message: str) -> Iterator[None]:
        """A dashboard is not worth a training run, whatever goes wrong with it."""
        try:
            yield
        except Exception as error:
            log.warning(f"{message}: {str(error) or type(error).__name__}")

    def _may_go_online(self, wandb: Any, asked: bool) -> bool:
        if not asked and wandb.setup().settings.mode != "online":  # after `wandb offline`
            return False
        logged_in = wandb.login(prompt=False, verify=False)
        if asked and not logged_in:
            log.warning("W&B stays offline, as you are not logged in; see `wandb login`.")
        return logged_in

    def _init(self, wandb: Any, mode: str, config: dict[str, Any]) -> Any:
        settings, earlier = self.settings, self._unfinished_id()
        root = os.environ.get("WANDB_DIR") or self.folder
        if root and earlier:
            # W&B cannot add to an offline run, so the new one repeats all that it held.
            for partial in Path(root).glob(f"wandb/offline-run-*-{earlier}"):
                shutil.rmtree(partial)
        run = wandb.init(
            mode=mode,
            dir=root,
            id=earlier,
            resume="allow" if earlier and mode == "online" else None,
            project=settings.project or os.environ.get("WANDB_PROJECT") or DEFAULT_PROJECT,
            entity=settings.entity,
            group=settings.group,
            name=settings.name,
            tags=settings.tags or None,
            job_type="train",
            config=config,
            reinit="create_new",  # otherwise an open run would swallow this one
            settings=wandb.Settings(
                init_timeout=settings.timeout_s,
                finish_timeout=0 if settings.upload_model else settings.timeout_s,
                silent=True,
                # Terminal output can quote ids, and a git diff can hold anything.
                console="off",
                disable_git=True,
                save_code=False,
                x_disable_meta=True,
                x_save_requirements=False,
            ),
        )
        run.define_metric("*", step_metric="epoch")
        # `run.step` stays 0 until the first row is logged, even in a resumed run.
        self._num_sent = run.summary.get("_step", -1) + 1 if run.resumed else 0
        if self.folder and self.folder.is_dir():
            (self.folder / UNFINISHED).write_text(f"{run.id} {_owner(self.folder)}", "utf-8")
        return run

    def _unfinished_id(self) -> str | None:
        if not (self.folder and (self.folder / UNFINISHED).is_file()):
            return None
        noted = (self.folder / UNFINISHED).read_text("utf-8", errors="replace")
        own = re.fullmatch(rf"([\w-]+) {_owner(self.folder)}", noted)
        return own[1] if own else None


def _owner(folder: Path) -> str:
    """Another user, or a copy of the folder, must not write to the same W&B run.

    The host is left out, as a queued job goes on wherever it is put.
    """
    return hashlib.sha256(
        os.fsencode(f"{psutil.Process().username()} {folder.resolve()}")
    ).hexdigest()
