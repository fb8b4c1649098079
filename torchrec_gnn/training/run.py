"""A run from first epoch to test: train and choose an epoch, perhaps refit, then test once."""

import logging
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from torchrec_gnn.data import Dataset
from torchrec_gnn.errors import DivergedError, InputError
from torchrec_gnn.evaluation import Evaluator, item_to_item_metrics, query_pairs
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.models.base import reset_submodules
from torchrec_gnn.ops import Pattern
from torchrec_gnn.ops.backend import timed_without_compiling
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.devices import seeded
from torchrec_gnn.training.folder import Checkpoints
from torchrec_gnn.training.loop import Trainer
from torchrec_gnn.training.protocol import Protocol, plan
from torchrec_gnn.training.selection import Selection, monitored
from torchrec_gnn.training.settings import EvalSettings, TrainSettings
from torchrec_gnn.training.start import copy_tables
from torchrec_gnn.training.trackers import Tracker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a run's result."""

    dataset: Dataset
    model: GraphRecommender
    loss: Loss
    sampler: Sampler
    protocol: Protocol
    seed: int
    train: TrainSettings
    eval: EvalSettings

    def describe(self) -> dict[str, Any]:
        return {
            "model": self.model.describe(),
            "loss": self.loss.describe(),
            "sampler": self.sampler.describe(),
            "data": {
                "fingerprint": self.dataset.fingerprint,
                "features": self.dataset.features_fingerprint,
            },
            "protocol": self.protocol,
            "seed": self.seed,
            "train": self.train.model_dump(exclude={"resume", "init_from"}),
            "eval": self.eval.model_dump(),
        }


@dataclass
class Progress:
    """What a checkpoint holds."""

    best: Selection
    trainers: dict[str, Any] = field(default_factory=dict)
    """The state of the "choose" phase's trainer, and of the "refit" phase's once that began."""
    history: list[dict[str, float]] = field(default_factory=list)


class Run:
    """Making one checks everything that can be checked before training."""

    def __init__(self, recipe: Recipe, device: torch.device, folder: Path | None) -> None:
        self.recipe, self.device = recipe, device
        self.plan = plan(recipe.dataset, recipe.protocol)
        self.checkpoints = Checkpoints(folder, recipe.describe())
        self.progress = Progress(Selection(recipe.eval.monitor))
        self.trainer = self._fresh_trainer(self.plan.train, will_load=bool(recipe.train.resume))
        if recipe.train.resume is not None:
            self._resume(recipe.train.resume)

    def execute(self, tracker: Tracker) -> tuple[dict[str, Any], list[dict[str, float]]]:
        """Leaves the final weights in the model. Returns the metrics and each epoch's numbers."""
        try:
            best, history = self._choose(tracker)
            if self.recipe.protocol == "refit":
                self._refit(best.path)
            else:
                self.trainer.learnt.load_state_dict(best.weights)
            return self._test(best, history), history
        except DivergedError as error:
            raise DivergedError(
                f"{error} in epoch {self.trainer.epoch}; try a lower train.lr than "
                f"{self.recipe.train.lr:g}. Earlier checkpoints are untouched"
            ) from None

    def _choose(self, tracker: Tracker) -> tuple[Selection, list[dict[str, float]]]:
        train, progress, trainer = self.recipe.train, self.progress, self.trainer
        evaluator = self._evaluator(self.plan.train, self.plan.choose_on)
        for row in progress.history:
            tracker.log(row)
        if progress.best.is_settled(train.patience):
            log.info("The run had stopped early; raise train.patience to train it further.")
        else:
            for row in self._epochs("choose", train.epochs):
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

        # An off-schedule last evaluation stays out of the checkpoint: a longer run would not have
        # made it, and a resumed one must equal that.
        best, history = replace(progress.best), list(progress.history)
        if not (history and self.recipe.eval.is_due(trainer.epoch)):
            row = {"epoch": trainer.epoch, **self._validate(evaluator, best)}
            tracker.log(row)
            history.append((history.pop() if history else {}) | row)
        return best, history

    def _refit(self, path: list[int]) -> None:
        """Repeats the epochs that led to the chosen weights, each at its learning rate."""
        log.info(f"Training again on train and hold-out, for the chosen {len(path)} epochs.")
        trainer = self.trainer = self._fresh_trainer(self.plan.final_train)
        state = self.progress.trainers.get("refit")
        if state is not None and state["path"] == path[: state["epoch"]]:
            trainer.load_state_dict(state)
        trainer.script = path
        for _ in self._epochs("refit", len(path)):
            pass
        self._save("refit", force=True)

    def _test(self, best: Selection, history: list[dict[str, float]]) -> dict[str, Any]:
        dataset, graph = self.recipe.dataset, self.trainer.graph
        evaluator = self._evaluator(self.plan.masked_at_test, self.plan.test)
        test, eval_s = timed_without_compiling(lambda: self._evaluate(evaluator))
        epoch_s = [row["time/epoch_s"] for row in history if "time/epoch_s" in row]
        return {
            **_prefixed("test", test),
            **_prefixed("val", best.metrics),
            **_prefixed("popularity", evaluator.of_popularity(graph.item_degree)),
            **_prefixed("item_to_item", self._item_to_item()),
            "protocol": self.recipe.protocol,
            "chosen_on": "test" if self.recipe.protocol == "paper" else "hold-out",
            "best_epoch": best.epoch,
            "epochs": len(epoch_s),
            "time/epoch_s": statistics.median(epoch_s or [0.0]),
            "time/eval_s": eval_s,
            "data/name": dataset.name,
            "data/users": dataset.num_users,
            "data/items": dataset.num_items,
            "data/train": self.plan.final_train.size(1),
            "data/test": self.plan.test.size(1),
            "data/users_tested": len(evaluator.users),
            "data/users_tested_cold": int((graph.user_degree[evaluator.users] == 0).sum()),
            "data/users_skipped": dataset.num_users - len(evaluator.users),
            "data/fingerprint": dataset.fingerprint,
        }

    def _epochs(self, phase: str, last: int) -> Iterator[dict[str, float]]:
        """Trains up to epoch `last`, saving once the caller has dealt with each epoch."""
        trainer = self.trainer
        with tqdm(total=last, initial=trainer.epoch, unit="epoch", disable=None) as bar:
            while trainer.epoch < last:
                row = trainer.train_epoch()
                bar.set_postfix(loss=f"{row['train/loss']:.4f}", refresh=False)
                bar.update()
                yield {"epoch": trainer.epoch, **row}
                self._save(phase)

    def _validate(self, evaluator: Evaluator, best: Selection) -> dict[str, float]:
        epoch, metrics = self.trainer.epoch, self._evaluate(evaluator)
        if is_best := best.consider(epoch, metrics):
            best.weights, best.path = self.trainer.weights(), list(self.trainer.path)
        split = "test" if self.recipe.protocol == "paper" else "hold-out"
        value = f"{monitored(metrics, best.monitor):.4f}" + (" (best)" if is_best else "")
        log.info(f"Epoch {epoch}: {split} {best.monitor} {value}")
        return _prefixed("val", metrics)

    def _evaluate(self, evaluator: Evaluator) -> dict[str, float]:
        return evaluator.of_vectors(self.trainer.embed(), self.recipe.loss.ranking_score)

    def _item_to_item(self) -> dict[str, float]:
        recipe = self.recipe
        if not recipe.eval.item_to_item:
            return {}
        pairs = query_pairs(self.trainer.graph.interactions, self.plan.test)
        if not pairs.numel():
            log.warning("No item-to-item metrics: no tested user has a training item to ask with.")
            return {}
        options = recipe.loss.ranking_score, recipe.eval.ks, recipe.eval.item_mrr_scale
        return item_to_item_metrics(self.trainer.embed()["item"], pairs, *options)

    def _evaluator(self, seen: Tensor, relevant: Tensor) -> Evaluator:
        shape = self.recipe.dataset.num_users, self.recipe.dataset.num_items
        seen, relevant = seen.to(self.device), relevant.to(self.device)
        patterns = Pattern(seen[0], seen[1], shape), Pattern(relevant[0], relevant[1], shape)
        return Evaluator(*patterns, self.recipe.eval.ks)

    def _fresh_trainer(self, pairs: Tensor, will_load: bool = False) -> Trainer:
        recipe, data = self.recipe, self.recipe.dataset.graph(pairs)
        recipe.model.check(graph := Graph.of(data))
        if not will_load:
            with seeded(torch.device("cpu"), recipe.seed, epoch=0):  # the same on any device
                recipe.model.cpu().reset_parameters()
                recipe.model.start_from(graph)
                reset_submodules(nn.ModuleList([recipe.loss.cpu()]))
            if recipe.train.init_from is not None:
                copy_tables(recipe.train.init_from, recipe.model, recipe.dataset, recipe.protocol)
        parts = recipe.model, recipe.loss, recipe.sampler
        return Trainer(*parts, data.to(self.device), recipe.train, recipe.seed)

    def _save(self, phase: str, force: bool = False) -> None:
        def state() -> dict[str, Any]:
            self.progress.trainers[phase] = self.trainer.state_dict()
            return vars(self.progress) | {"best": vars(self.progress.best)}

        self.checkpoints.save(state, force)

    def _resume(self, run: Path) -> None:
        state = self.checkpoints.load(run)
        self.progress = Progress(Selection(**state["best"]), state["trainers"], state["history"])
        self.trainer.load_state_dict(self.progress.trainers["choose"])
        done, wanted = self.trainer.epoch, self.recipe.train.epochs
        if done > wanted:
            raise InputError(f"cannot resume {run} to train.epochs={wanted}: it has done {done}")
        log.info(f"Resuming {run} after epoch {done}.")


def _prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": value for name, value in metrics.items()}
