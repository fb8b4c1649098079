"""A run from first epoch to test: train and choose an epoch, test once, and perhaps refit."""

import logging
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from torchrec_gnn.data.protocol import plan
from torchrec_gnn.devices import describe_hardware, seeded
from torchrec_gnn.errors import DivergedError, InputError
from torchrec_gnn.evaluation import Evaluator
from torchrec_gnn.graph import Graph
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.models.base import reset_submodules
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.scores import Score
from torchrec_gnn.training.folder import Checkpoints, died_before_saving
from torchrec_gnn.training.loop import Trainer
from torchrec_gnn.training.recipe import Recipe
from torchrec_gnn.training.result import Result
from torchrec_gnn.training.selection import Selection, monitored
from torchrec_gnn.training.start import WarmStart
from torchrec_gnn.training.testing import (
    evaluate,
    measure,
    pattern_on,
    prefixed,
    validation_sample,
    validator,
)
from torchrec_gnn.training.trackers import Tracker

log = logging.getLogger(__name__)

MIN_TUNED_SHARE = 0.97  # not 1, as a model may give up a little on the hold-out for later pairs


@dataclass
class Progress:
    """What a checkpoint holds."""

    best: Selection
    trainers: dict[str, Any] = field(default_factory=dict)
    """The state of the "choose" phase's trainer, and of the "refit" phase's once that began."""
    history: list[dict[str, float]] = field(default_factory=list)
    splits: dict[str, Any] = field(default_factory=dict)
    """What a warm start put in place of the data set's own."""


class Run:
    """Making one checks everything that can be checked before training."""

    def __init__(
        self, recipe: Recipe, device: torch.device, folder: Path | None, ranks: Ranks = ALONE
    ) -> None:
        self.recipe, self.device, self.ranks = recipe, device, ranks
        self.tested_weights: dict[str, Tensor] | None = None
        """Under `final`, where they are not the ones that the model ends with."""
        self.checkpoints = Checkpoints(folder, recipe.describe())
        resume = recipe.train.resume
        if resume is not None and died_before_saving(resume):
            log.info(f"{resume} ended before its first checkpoint, so training starts afresh.")
            resume = None
        self.progress = self._begin() if resume is None else self._recall(resume)
        self.dataset = replace(recipe.dataset, **self.progress.splits)
        if recipe.protocol in ("refit", "final"):
            _ = self._warm_start  # the second training needs it, and should not be the first to ask
        self.plan = plan(self.dataset, recipe.protocol)
        self.trainer = self._fresh_trainer(self.plan.train, will_load=resume is not None)
        if resume is not None:
            self.trainer.load_state_dict(self.progress.trainers["choose"])

    @property
    def graph(self) -> Graph:
        return self.trainer.graph

    @property
    def _tested(self) -> tuple[GraphRecommender, Score, Graph]:
        return self.recipe.model, self.recipe.loss.ranking_score, self.graph

    def execute(self, tracker: Tracker) -> Result:
        """Leaves the final weights in the model."""
        try:
            evaluator = validator(self.graph, self.plan, self.recipe.eval, self.ranks)
            best, history = self._choose(tracker, evaluator)
            self.trainer.learnt.load_state_dict(best.weights)
            tuned = self._tune(evaluator, best)
            if self.recipe.protocol == "refit":
                self._refit(best.path, tuned)
            result = self._test(best, history)
            result.metrics.update(validation_sample(evaluator, self.plan))
            if self.recipe.protocol == "final":
                self.tested_weights = self._as_tuned(best.weights)
                self._refit(best.path, tuned)
            self.trainer.learnt.eval()
            return result
        except DivergedError as error:
            raise DivergedError(
                f"{error} in epoch {self.trainer.epoch}; try a lower train.lr than "
                f"{self.recipe.train.lr:g}. Earlier checkpoints are untouched"
            ) from None

    def _choose(
        self, tracker: Tracker, evaluator: Evaluator
    ) -> tuple[Selection, list[dict[str, float]]]:
        train, progress, trainer = self.recipe.train, self.progress, self.trainer
        for row in progress.history:
            tracker.log(row)
        if progress.best.is_settled(train.patience):
            log.info("The run had stopped early; raise train.patience to train it further.")
        else:
            seconds = sum(row["time/epoch_s"] for row in progress.history)
            for row in self._epochs("choose", train.epochs):
                row["time/train_s"] = seconds = seconds + row["time/epoch_s"]
                if self.recipe.eval.is_due(trainer.epoch):
                    row |= self._validate(evaluator, progress.best)
                    if train.lr_cut and progress.best.evaluations_since:
                        trainer.roll_back(progress.best.weights, progress.best.path)
                progress.history.append(row)
                tracker.log(row)
                if progress.best.is_settled(train.patience):
                    log.info(
                        f"No better {progress.best.monitor} since epoch {progress.best.epoch}."
                    )
                    break
        self._save("choose", force=True)
        if self.recipe.protocol in ("refit", "final"):  # later checkpoints hold this state too
            progress.trainers["choose"] = trainer.state_dict() | {"weights": trainer.weights()}

        # An off-schedule last evaluation stays out of the checkpoint: a longer run would not have
        # made it, and a resumed one must equal that.
        best, history = replace(progress.best), list(progress.history)
        if not (history and self.recipe.eval.is_due(trainer.epoch)):
            row = {"epoch": trainer.epoch, **self._validate(evaluator, best)}
            tracker.log(row)
            history.append((history.pop() if history else {}) | row)
        return best, history

    @torch.no_grad()
    def _tune(self, evaluator: Evaluator, best: Selection) -> dict[str, Tensor]:
        """The model must have the best weights. It and `best.metrics` take on what it chooses."""
        model = self.recipe.model.eval()
        model.finish(self.graph)
        held_out = pattern_on(self.graph, self.plan.choose_on)  # the evaluator's may be a sample
        if not (tuned := model.tune(self.graph, held_out)):
            return {}
        untuned = {name: model.get_buffer(name).clone() for name in tuned}
        self.ranks.follow_first(tuned.values())
        model.load_state_dict(tuned, strict=False)
        metrics = evaluate(evaluator, *self._tested)
        log.info(f"Tuned: {self._shown(metrics)}")
        if monitored(metrics, best.monitor) < MIN_TUNED_SHARE * monitored(
            best.metrics, best.monitor
        ):
            log.info("That is worse than before, so the tuning is dropped.")
            model.load_state_dict(untuned, strict=False)
            return {}
        best.metrics = metrics
        return tuned

    def _refit(self, path: list[int], tuned: dict[str, Tensor]) -> None:
        """Repeats the epochs that led to the chosen weights, each at its learning rate."""
        pairs = "all pairs" if self.recipe.protocol == "final" else "train and hold-out"
        log.info(f"Training again on {pairs}, for the chosen {len(path)} epochs.")
        trainer = self.trainer = self._fresh_trainer(self.plan.final_train)
        state = self.progress.trainers.get("refit")
        if state is not None and state["path"] == path[: state["epoch"]]:
            trainer.load_state_dict(state)
        trainer.script = path
        for _ in self._epochs("refit", len(path)):
            pass
        self._save("refit", force=True)
        self.recipe.model.eval().finish(self.graph)
        self.recipe.model.load_state_dict(tuned, strict=False)

    def _as_tuned(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Tuning changes only buffers, so the parameters need no second copy."""
        buffers = self.trainer.learnt.named_buffers()
        return weights | {n: part.to("cpu", copy=True) for n, part in buffers if n in weights}

    def _test(self, best: Selection, history: list[dict[str, float]]) -> Result:
        recipe = self.recipe
        epoch_s = [row["time/epoch_s"] for row in history if "time/epoch_s" in row]
        metrics, breakdown = measure(
            *self._tested, self.dataset, recipe.protocol, recipe.eval, self.ranks
        )
        metrics |= {
            **prefixed("val", best.metrics),
            "best_epoch": best.epoch,
            "epochs": len(epoch_s),
            "time/epoch_s": statistics.median(epoch_s or [0.0]),
            "time/to_best_s": sum(epoch_s[: best.epoch]),
            "hardware": describe_hardware(self.device),
        }
        return Result(metrics, history, breakdown.tables(), breakdown.per_user())

    def _epochs(self, phase: str, last: int) -> Iterator[dict[str, float]]:
        """Trains up to epoch `last`, saving once the caller has dealt with each epoch."""
        trainer = self.trainer
        with tqdm(total=last, initial=trainer.epoch, unit="epoch", disable=trainer.is_quiet) as bar:
            while trainer.epoch < last:
                row = trainer.train_epoch()
                bar.set_postfix(loss=f"{row['train/loss']:.4f}", refresh=False)
                bar.update()
                yield {"epoch": trainer.epoch, **row}
                self._save(phase)

    def _validate(self, evaluator: Evaluator, best: Selection) -> dict[str, float]:
        epoch, score = self.trainer.epoch, self.recipe.loss.ranking_score
        metrics = evaluator.of_vectors(self.trainer.embed(), score)
        if is_best := best.consider(epoch, metrics):
            best.weights = {}  # first, so that the copy can take their place
            best.weights, best.path = self.trainer.weights(), list(self.trainer.path)
        log.info(f"Epoch {epoch}: {self._shown(metrics)}" + (" (best)" if is_best else ""))
        return prefixed("val", metrics)

    def _shown(self, metrics: dict[str, float]) -> str:
        split, monitor = (
            "test" if self.recipe.protocol == "paper" else "hold-out",
            self.recipe.eval.monitor,
        )
        return f"{split} {monitor} {monitored(metrics, monitor):.4f}"

    def _fresh_trainer(self, pairs: Tensor, will_load: bool = False) -> Trainer:
        recipe, graph = self.recipe, self.dataset.graph_on(self.device, pairs)
        recipe.model.check(graph)
        if not will_load:
            with seeded(self.device, recipe.seed, epoch=0):
                recipe.model.cpu().reset_parameters()  # so that a seed starts alike on any device
                recipe.model.to(self.device).start_from(graph)
                reset_submodules(nn.ModuleList([recipe.loss.cpu()]))
            if self._warm_start is not None:
                is_tested = recipe.protocol != "final" or pairs is self.plan.train
                self._warm_start.copy_into(recipe.model, recipe.loss, is_tested)
        parts = recipe.model, recipe.loss, recipe.sampler
        return Trainer(*parts, graph, recipe.train, recipe.seed, self.ranks)

    def _save(self, phase: str, force: bool = False) -> None:
        def state() -> dict[str, Any]:
            self.progress.trainers[phase] = self.trainer.state_dict()
            return vars(self.progress) | {"best": vars(self.progress.best)}

        self.checkpoints.save(state, force)

    @cached_property
    def _warm_start(self) -> WarmStart | None:
        run = self.recipe.train.init_from
        return None if run is None else WarmStart(run, self.recipe.dataset)

    def _begin(self) -> Progress:
        progress = Progress(Selection(self.recipe.eval.monitor))
        if self._warm_start is not None:
            progress.splits = self._warm_start.splits(self.recipe.protocol)
            valid, test = (progress.splits[name].size(1) for name in ("valid", "test"))
            log.info(
                f"Holding out {valid:,} and testing {test:,} pairs that no earlier run learnt."
            )
        return progress

    def _recall(self, run: Path) -> Progress:
        state = self.checkpoints.load(run)
        done, wanted = state["trainers"]["choose"]["epoch"], self.recipe.train.epochs
        if done > wanted:
            raise InputError(f"cannot resume {run} to train.epochs={wanted}: it has done {done}")
        log.info(f"Resuming {run} after epoch {done}.")
        best = Selection(**state["best"])
        return Progress(best, state["trainers"], state["history"], state.get("splits", {}))
