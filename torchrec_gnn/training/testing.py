"""The test of a trained model, at the end of its run or at any time after."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Plan, Protocol, plan
from torchrec_gnn.evaluation import Breakdown, Evaluator, item_to_item_metrics, query_pairs
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import top_k_by_history
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.ops import Pattern
from torchrec_gnn.ops.backend import timed_without_compiling
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.scores import Score
from torchrec_gnn.training.settings import EvalSettings

log = logging.getLogger(__name__)

RECENT_SHARE = 0.1


def measure(
    model: GraphRecommender,
    score: Score,
    graph: Graph,
    dataset: Dataset,
    protocol: Protocol,
    settings: EvalSettings,
    ranks: Ranks = ALONE,
) -> tuple[dict[str, Any], Breakdown]:
    """The keys of `metrics.json` that need no training history. `graph` is what was learnt from."""
    pairs = plan(dataset, protocol)
    asked = settings.ks, settings.test_users, ranks
    evaluator = evaluator_on(graph, pairs.masked_at_test, pairs.test, *asked)
    testable = len(pairs.test[0].unique_consecutive())
    sampled = {"data/users_testable": testable} if len(evaluator.users) < testable else {}
    breakdown = Breakdown(evaluator.relevant, graph.user_degree, graph.item_degree, settings.ks)
    test, eval_s = timed_without_compiling(
        lambda: evaluate(evaluator, model, score, graph, breakdown)
    )
    alone: dict[str, float] = {}
    if model.has_vectors and not model.ranks_by_vectors:
        alone = evaluator.of_vectors(embed(model, graph), score.eval())
    related: dict[str, float] = {}
    if settings.item_to_item:
        if (queries := query_pairs(graph.interactions, _pairs_of(evaluator.relevant))).numel():
            options = score, settings.ks, settings.item_mrr_scale
            related = item_to_item_metrics(embed(model, graph)["item"], queries, *options)
        else:
            log.warning("No item-to-item metrics: no tested user has a training item to ask with.")
    metrics = {
        **prefixed("test", test),
        **prefixed("vectors", alone),
        **prefixed("popularity", evaluator.of_popularity(graph.item_degree)),
        **prefixed("recent_popularity", _recent_popularity(evaluator, dataset, pairs)),
        **prefixed("item_to_item", related),
        "protocol": protocol,
        "chosen_on": "test" if protocol == "paper" else "hold-out",
        "time/eval_s": eval_s,
        "model/parameters": sum(weight.numel() for weight in model.parameters()),
        "data/name": dataset.name,
        "data/split": dataset.split,
        **prefixed("data", dataset.counts),
        "data/users": dataset.num_users,
        "data/items": dataset.num_items,
        "data/train": pairs.final_train.size(1),
        "data/test": pairs.test.size(1),
        "data/test_new_items": int((graph.item_degree.cpu()[pairs.test[1]] == 0).sum()),
        "data/users_new": _new_users(dataset),
        "data/users_tested": len(evaluator.users),
        "data/users_tested_cold": int((graph.user_degree[evaluator.users] == 0).sum()),
        "data/users_skipped": dataset.num_users - testable,
        **sampled,
        **{f"data/{name}": value for name, value in dataset.fingerprints.items() if value},
    }
    return metrics, breakdown


def _recent_popularity(evaluator: Evaluator, dataset: Dataset, pairs: Plan) -> dict[str, float]:
    """By the latest pairs before the test, and among equals by all before it."""
    if dataset.split != "time" or dataset.times is None:
        return {}
    items = pairs.masked_at_test[1]
    times = dataset.values_of(dataset.times, pairs.masked_at_test)
    is_recent = times >= np.quantile(times.numpy(), 1 - RECENT_SHARE, method="higher")
    recent, ever = (own.bincount(minlength=dataset.num_items) for own in (items[is_recent], items))
    return evaluator.of_popularity((recent * (len(items) + 1) + ever).to(evaluator.users.device))


def _new_users(dataset: Dataset) -> int:
    """Those who have test pairs, and are left out for want of a training pair."""
    has_pairs, is_trained = (
        own[0].bincount(minlength=dataset.num_users) > 0 for own in (dataset.test, dataset.train)
    )
    return int((has_pairs & ~is_trained).sum()) if dataset.split == "time" else 0


def evaluate(
    evaluator: Evaluator,
    model: GraphRecommender,
    score: Score,
    graph: Graph,
    breakdown: Breakdown | None = None,
) -> dict[str, float]:
    if model.ranks_by_vectors:
        return evaluator.of_vectors(embed(model, graph), score.eval(), breakdown)
    top_k = partial(
        top_k_by_history, model.eval().scorer(graph), graph.to_users, seen=evaluator.seen
    )
    return evaluator.of_ranker(lambda users, k: top_k(users, k).indices, breakdown)


@torch.no_grad()
def embed(model: GraphRecommender, graph: Graph) -> dict[str, Tensor]:
    return {name: part.detach() for name, part in model.eval()(graph).items()}  # MF's are weights


def validator(graph: Graph, pairs: Plan, settings: EvalSettings, ranks: Ranks) -> Evaluator:
    sample = settings.users_to_validate(graph.num_users, graph.num_items)
    evaluator = evaluator_on(graph, pairs.train, pairs.choose_on, settings.ks, sample, ranks)
    if len(evaluator.users) == sample:
        log.info(f"Choosing by a fixed sample of {sample:,} users (eval.valid_users).")
    return evaluator


def validation_sample(evaluator: Evaluator, pairs: Plan) -> dict[str, int]:
    """For `metrics.json`: how many users the choice was made by, unless that is all."""
    is_sample = len(evaluator.relevant) < pairs.choose_on.size(1)
    return {"data/users_validated": len(evaluator.users)} if is_sample else {}


def evaluator_on(
    graph: Graph,
    seen: Tensor,
    relevant: Tensor,
    ks: Sequence[int],
    sample: int | None = None,
    ranks: Ranks = ALONE,
) -> Evaluator:
    """For sorted pairs among this graph's nodes, on its device. A `sample` of users is fixed."""
    if sample is not None and len(users := relevant[0].unique_consecutive()) > sample:
        order = torch.randperm(len(users), generator=torch.Generator().manual_seed(0))
        is_in = torch.zeros(graph.num_users, dtype=torch.bool).index_fill_(
            0, users[order[:sample]], 1
        )
        seen, relevant = seen[:, is_in[seen[0]]], relevant[:, is_in[relevant[0]]]
    return Evaluator(pattern_on(graph, seen), pattern_on(graph, relevant), ks, ranks)


def pattern_on(graph: Graph, pairs: Tensor) -> Pattern:
    users, items = pairs.to(graph.interactions.row.device)
    return Pattern(users, items, graph.interactions.shape)


def _pairs_of(pattern: Pattern) -> Tensor:
    return torch.stack([pattern.row, pattern.col]).cpu()


def prefixed(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
