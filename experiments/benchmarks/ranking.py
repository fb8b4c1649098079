"""Top K from trained vectors, since random ones would flatter any search that prunes."""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric import metrics

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import scripts
from experiments.benchmarks.timing import Row, race, seconds
from experiments.composing import job, train
from torchrec_gnn import Recommender, load_run
from torchrec_gnn.evaluation import Evaluator
from torchrec_gnn.ops import Pattern, top_k
from torchrec_gnn.scores import Dot

K = 20


def plain_top_k(users: Tensor, items: Tensor, seen: Pattern) -> Tensor:
    return scripts.top_k(users, items, torch.stack([seen.row, seen.col]), K)[1]


def plain_evaluation(users: Tensor, items: Tensor, seen: Pattern, relevant: Tensor) -> dict:
    names = "Recall", "NDCG", "Precision", "HitRatio", "MRR", "MAP"
    each = [getattr(metrics, f"LinkPred{name}")(K) for name in names]
    collection = metrics.LinkPredMetricCollection([*each, metrics.LinkPredCoverage(K, len(items))])
    collection.to(users.device).update(plain_top_k(users, items, seen), relevant)
    return collection.compute()


def ranking(options: argparse.Namespace) -> Iterator[Row]:
    for name, width in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            settings = (
                "model=mf",
                f"model.embedding_dim={width}",
                "train.epochs=10",
                "protocol=paper",
            )
            train(
                job(*settings, f"device={options.device}"),
                inputs.dataset(name, options.data_root),
                folder=folder,
            )
            for work, peer, rounds in _races(Path(folder), options):
                yield Row(work, f"{name}, {width}", peer, rounds)


def _races(folder: Path, options: argparse.Namespace) -> Iterator[tuple[str, str, list]]:
    run = load_run(folder)
    vectors = run.embed(graph := run.graph(options.device))
    users, items, seen = vectors["user"], vectors["item"], graph.interactions
    everyone, test = (
        torch.arange(len(users), device=users.device),
        run.dataset.test.to(users.device),
    )
    evaluator = Evaluator(seen, Pattern(test[0], test[1], seen.shape), [K])

    def ours() -> object:
        return top_k(users, items, K, seen, everyone)

    peers = (
        lambda: evaluator.of_vectors(vectors, Dot()),
        lambda: plain_evaluation(users, items, seen, test),
    )
    yield "Evaluation, 7 metrics", "`topk` and PyG's metrics", race(*peers, options)
    if not users.is_cpu:
        yield (
            "Top 20, all users",
            "`topk`",
            race(ours, lambda: plain_top_k(users, items, seen), options),
        )
        return
    from implicit.cpu.als import AlternatingLeastSquares

    with warnings.catch_warnings(action="ignore"):  # about BLAS threads; both ways are timed
        model = AlternatingLeastSquares(users.size(1))
    model.user_factors, model.item_factors = users.numpy(), items.numpy()
    matrix = csr_matrix(
        (np.ones(len(seen), np.float32), (seen.row.numpy(), seen.col.numpy())), seen.shape
    )
    yield (
        "Top 20, all users",
        "`implicit`",
        _against(ours, lambda: model.recommend(everyone.numpy(), matrix, N=K), options),
    )
    recommender, row = Recommender.load(folder), matrix[5]
    user = recommender.users[5]
    yield (
        "Top 10, one user",
        "`implicit`",
        _against(
            lambda: recommender.recommend(user).items, lambda: model.recommend(5, row), options
        ),
    )


def _against(
    ours: Callable[[], object], implicit: Callable[[], object], options: argparse.Namespace
) -> list[tuple[float, float]]:
    """`implicit` advises one BLAS thread, but can be faster with all. The better time counts."""
    rounds = []
    for own, theirs in race(ours, implicit, options):
        with threadpool_limits(1, "blas"):
            rounds.append((own, min(theirs, seconds(implicit, options.seconds))))
    return rounds
