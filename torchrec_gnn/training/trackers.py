"""Where a run's numbers go while it trains."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchrec_gnn.training.settings import WandbSettings

log = logging.getLogger(__name__)

DEFAULT_PROJECT = "torchrec-gnn"


class Tracker:
    """Tracks nothing. Subclass it to send a run's numbers somewhere."""

    def start(self, recipe: dict[str, Any]) -> None:
        """Called once everything has been checked, just before training."""

    def log(self, row: dict[str, float]) -> None:
        """One epoch's numbers, `epoch` among them."""

    def finish(self, metrics: dict[str, Any] | None, model_file: Path | None) -> None:
        """Called once if `start` was; `metrics` is None if the run failed."""


class WandbTracker(Tracker):
    """One W&B run, which gets the settings and the metrics and nothing from the data.

    Args:
        folder: Where W&B keeps its files, unless `WANDB_DIR` is set.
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

    def start(self, recipe: dict[str, Any]) -> None:
        mode: str = self.settings.mode
        if mode == "auto":
            mode = os.environ.get("WANDB_MODE") or mode
        if mode == "disabled":
            return
        import wandb  # takes a second, and may be absent where it is disabled

        config = self.config or recipe
        if mode in ("auto", "online"):
            with self._surviving("W&B stays offline, as going online failed"):
                if self._may_go_online(wandb, asked=mode == "online"):
                    self.run = self._init(wandb, "online", config)
                    log.info(f"W&B: {self.run.url}")
        if self.run is None:
            with self._surviving("W&B could not start"):
                self.run = self._init(wandb, "offline", config)
                log.info(f"W&B is offline. To upload later: wandb sync {Path(self.run.dir).parent}")

    def log(self, row: dict[str, float]) -> None:
        if self.run is not None:
            with self._surviving("W&B stopped logging"):
                self.run.log(row)

    def finish(self, metrics: dict[str, Any] | None, model_file: Path | None) -> None:
        if self.run is None:
            return
        run, self.run = self.run, None
        with self._surviving("W&B could not finish its run"):
            # Left alone, the summary would hold the last epoch's numbers, not the chosen one's.
            run.summary.update(metrics or {})
            if self.settings.upload_model and model_file is not None:
                run.log_artifact(model_file, name=f"model-{run.id}", type="model")
            run.finish(exit_code=1 if metrics is None else 0)

    @contextmanager
    def _surviving(self, message: str) -> Iterator[None]:
        """A dashboard is not worth a training run, whatever goes wrong with it."""
        try:
            yield
        except Exception as error:
            self.run = None
            log.warning(f"{message}: {str(error) or type(error).__name__}")

    def _may_go_online(self, wandb: Any, asked: bool) -> bool:
        if not asked and wandb.setup().settings.mode != "online":  # after `wandb offline`
            return False
        logged_in = wandb.login(prompt=False, verify=False)
        if asked and not logged_in:
            log.warning("W&B stays offline, as you are not logged in; see `wandb login`.")
        return logged_in

    def _init(self, wandb: Any, mode: str, config: dict[str, Any]) -> Any:
        settings = self.settings
        run = wandb.init(
            mode=mode,
            dir=os.environ.get("WANDB_DIR") or self.folder,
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
        return run
