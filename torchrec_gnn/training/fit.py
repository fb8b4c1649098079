"""The one call that trains, tests and saves a model."""

import time
from contextlib import nullcontext
from typing import Literal

import torch
from pydantic import InstanceOf

from torchrec_gnn.claim import claim
from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol, settled
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import METRICS, MODEL
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.options import Folder, Seed, checked, flat
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.defaults import completed
from torchrec_gnn.training.memory import check_memory, say_if_large
from torchrec_gnn.training.one_go import OneGo
from torchrec_gnn.training.recipe import Recipe
from torchrec_gnn.training.result import Result
from torchrec_gnn.training.run import Run
from torchrec_gnn.training.saved import save_run
from torchrec_gnn.training.settings import EvalSettings, TrainSettings
from torchrec_gnn.training.trackers import Tracker


@checked
def fit(
    model: GraphRecommender,
    dataset: InstanceOf[Dataset],
    loss: Loss | None = None,
    sampler: Sampler | None = None,
    *,
    protocol: Protocol | Literal["auto"] = "auto",
    seed: Seed = 0,
    device: str | torch.device = "auto",
    train: TrainSettings | None = None,
    eval: EvalSettings | None = None,
    folder: Folder | None = None,
    tracker: Tracker | None = None,
    distributed: bool = False,
) -> Result:
    """Trains `model` from a fresh, seeded start, and leaves the chosen weights in it.

    A training-free model is fitted in one go, and needs no loss, sampler or `train`.

    Args:
        loss: Defaults to `BPR()`, and for `Hybrid` and `CosineGCN` to `HistorySoftmax()`, which
            brings its own defaults for `sampler` and `train`.
        sampler: Defaults to `UniformSampler()`.
        protocol: "auto" is "final" for your own log, so that the model ends on all pairs, and
            "validation" for a benchmark.
        train: `TrainSettings`, or a dict of them.
        eval: `EvalSettings`, or a dict of them.
        folder: Where checkpoints and results go. Without it, nothing is written.
        distributed: Shares the run with the other ranks of the default process group, which make
            the same call. Only the first uses `folder` and `tracker`.
    """
    eval, tracker, start = eval or EvalSettings(), tracker or Tracker(), time.perf_counter()
    loss, sampler, train = completed(model, loss, sampler, train)
    recipe = Recipe(dataset, model, loss, sampler, settled(protocol, dataset), seed, train, eval)
    ranks = Ranks.of_default_group() if distributed else ALONE
    folder, tracker = (None, Tracker()) if ranks.rank else (folder and folder.expanduser(), tracker)
    with nullcontext() if folder is None else claim(folder, train.resume):
        chosen = choose_device(str(device))
        _check_alike(recipe, ranks)
        if model.has_vectors:
            say_if_large(check_memory(recipe, chosen))
        run = (
            Run(recipe, chosen, folder, ranks)
            if model.has_vectors
            else OneGo(recipe, chosen, ranks)
        )
        if folder is not None and (folder / METRICS).exists():  # continuing in place
            (folder / METRICS).replace(folder / f"earlier_{METRICS}")
        tracker.start(recipe.describe())
        try:
            result = run.execute(tracker)
            result.metrics["time/run_s"] = time.perf_counter() - start
            if folder is not None:
                save_run(folder, recipe, run.graph, run.dataset, result.metrics, run.tested_weights)
                result.write(folder)
        except BaseException:
            tracker.finish(None, None)
            raise
        tracker.log_breakdown(result.breakdown)
        tracker.finish(result.metrics, folder and folder / MODEL)
    return result


def _check_alike(recipe: Recipe, ranks: Ranks) -> None:
    own = flat(recipe.describe())
    for key, value in ranks.of_first(own).items():
        if own.get(key) != value:
            raise InputError(f"rank {ranks.rank} has {key}={own.get(key)}, and rank 0 has {value}")
