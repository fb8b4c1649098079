"""The run of a training-free model: fit, validate, perhaps fit again, and test."""

import logging

import torch
from torch import Tensor

from torchrec_gnn.data.protocol import plan
from torchrec_gnn.devices import describe_hardware
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops.backend import timed_without_compiling
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.tensor_files import read_run
from torchrec_gnn.training.folder import check_same_recipe, died_before_saving
from torchrec_gnn.training.recipe import Recipe
from torchrec_gnn.training.result import Result
from torchrec_gnn.training.testing import (
    evaluate,
    measure,
    prefixed,
    validation_sample,
    validator,
)
from torchrec_gnn.training.trackers import Tracker

log = logging.getLogger(__name__)


class OneGo:
    """It has no epochs and no checkpoint, so to resume it is to run it again."""

    tested_weights = None  # they can be large, and are computed again when needed

    def __init__(self, recipe: Recipe, device: torch.device, ranks: Ranks = ALONE) -> None:
        self.ranks = ranks
        self.recipe, self.dataset, self.device = recipe, recipe.dataset, device
        name = type(recipe.model).__name__
        if recipe.train.init_from is not None:
            raise InputError(f"train.init_from: {name} is computed from the data alone")
        if recipe.eval.item_to_item:
            raise InputError(f"eval.item_to_item: {name} has no vectors to compare")
        if (run := recipe.train.resume) is not None and not died_before_saving(run):
            check_same_recipe(run, read_run(run)["recipe"], recipe.describe())
        self.plan = plan(self.dataset, recipe.protocol)
        self.graph = self._graph(self.plan.train)
        recipe.model.check(self.graph)

    def execute(self, tracker: Tracker) -> Result:
        recipe, score = self.recipe, self.recipe.loss.ranking_score
        recipe.model.to(self.device).eval()
        seconds, validation, sample = self._fit(), None, {}
        is_sampled = recipe.eval.users_to_validate(self.graph.num_users, self.graph.num_items)
        if recipe.protocol != "paper" or is_sampled:  # otherwise it would repeat the test
            judge = validator(self.graph, self.plan, recipe.eval, self.ranks)
            validation = evaluate(judge, recipe.model, score, self.graph)
            sample = validation_sample(judge, self.plan)
        if recipe.protocol == "refit":
            self._fit_again()
        metrics, breakdown = measure(
            recipe.model, score, self.graph, self.dataset, recipe.protocol, recipe.eval, self.ranks
        )
        if recipe.protocol == "final":
            self._fit_again()
        test = {key[5:]: value for key, value in metrics.items() if key.startswith("test/")}
        row = {"epoch": 0, **prefixed("val", validation or test), "time/train_s": seconds}
        tracker.log(row)
        metrics |= {key: value for key, value in row.items() if key.startswith("val/")}
        metrics |= {"best_epoch": 0, "epochs": 0, "time/epoch_s": 0.0, "time/to_best_s": seconds}
        metrics |= {"hardware": describe_hardware(self.device), **sample}
        return Result(metrics, [row], breakdown.tables(), breakdown.per_user())

    def _fit(self) -> float:
        _, seconds = timed_without_compiling(lambda: self.recipe.model.start_from(self.graph))
        log.info(f"Fitted to {len(self.graph.interactions):,} pairs in {seconds:.1f} s.")
        return seconds

    def _fit_again(self) -> None:
        self.graph = self._graph(self.plan.final_train)
        self._fit()

    def _graph(self, pairs: Tensor) -> Graph:
        return self.dataset.graph_on(self.device, pairs)
