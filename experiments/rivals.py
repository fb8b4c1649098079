"""The default recipe, untuned, beside `implicit`'s ALS and EASE, each tuned on the hold-out.

All follow protocol=refit: they choose by Recall@20 on the hold-out, and learn it before the test.
"""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from torch import Tensor

from experiments.composing import job, train
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.schema import build
from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import plan
from torchrec_gnn.graph import Graph
from torchrec_gnn.models import EASE
from torchrec_gnn.scores import Dot
from torchrec_gnn.training.testing import evaluate, evaluator_on

SEEDS = 0, 1, 2
ALS_GRID = {
    "factors": [16, 32, 64, 128, 256],
    "regularization": [1, 10, 30, 100, 300],
    "alpha": [1, 2, 5, 10, 20, 50],
}
EASE_GRID = {"l2_weight": [30, 100, 300, 1000, 3000]}

Metrics = dict[str, float]


def als(dataset: Dataset, pairs: Tensor, wanted: Tensor, seed: int, **options: Any) -> Metrics:
    shape = dataset.num_users, dataset.num_items
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**options, random_state=seed)
        model.fit(csr_matrix((np.ones(pairs.size(1)), tuple(pairs.numpy())), shape), False)
    vectors = {side: torch.tensor(getattr(model, f"{side}_factors")) for side in ("user", "item")}
    graph = Graph.of(dataset.graph(pairs))
    return evaluator_on(graph, pairs, wanted, [20]).of_vectors(vectors, Dot())


def ease(dataset: Dataset, pairs: Tensor, wanted: Tensor, seed: int, **options: Any) -> Metrics:
    model, graph = EASE(dataset.num_items, **options), Graph.of(dataset.graph(pairs))
    model.start_from(graph)
    return evaluate(evaluator_on(graph, pairs, wanted, [20]), model, Dot(), graph)


def tuned(
    rival: Callable[..., Metrics], grid: dict[str, list], dataset: Dataset, seeds: tuple[int, ...]
) -> tuple[dict[str, Any], list[Metrics]]:
    pairs = plan(dataset, "refit")
    settings = [dict(zip(grid, own, strict=True)) for own in itertools.product(*grid.values())]
    best = max(
        settings,
        key=lambda own: rival(dataset, pairs.train, pairs.choose_on, 0, **own)["recall@20"],
    )
    return best, [rival(dataset, pairs.final_train, pairs.test, seed, **best) for seed in seeds]


def show(
    data: str, name: str, settings: dict[str, Any], runs: list[Metrics], prefix: str = ""
) -> None:
    means = (statistics.fmean(run[f"{prefix}{m}@20"] for run in runs) for m in ("recall", "ndcg"))
    chosen = ", ".join(f"{key}={value}" for key, value in settings.items())
    print(f"| {data} | {name} | {chosen} | {' / '.join(f'{m:.4f}' for m in means)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.rivals", description=__doc__)
    parser.add_argument("names", nargs="*", default=["ml100k", "lastfm"], metavar="DATA")
    parser.add_argument("--data-root", type=Path)
    options = parser.parse_args()
    reuse_freed_memory()
    root = json.dumps(options.data_root and str(options.data_root))
    print("| Data | Model | Chosen | Recall@20 / NDCG@20 |\n|---|---|---|---|")
    for name in options.names:
        config = job(f"dataset={name}", f"data_root={root}", "protocol=refit")
        dataset = build("dataset", config.dataset)
        show(name, "ALS", *tuned(als, ALS_GRID, dataset, SEEDS))
        show(name, "EASE", *tuned(ease, EASE_GRID, dataset, SEEDS[:1]))  # it draws nothing
        show(name, "default", {}, [train(config, dataset, seed=s)[2] for s in SEEDS], "test/")


if __name__ == "__main__":
    main()
