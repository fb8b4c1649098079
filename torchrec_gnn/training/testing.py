"""The test of a trained model, at the end of its run or at any time after."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol, plan
from torchrec_gnn.evaluation import Breakdown, Evaluator, item_to_item_metrics, query_pairs
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import top_k_by_history
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.ops import Pattern
from torchrec_gnn.ops.backend import timed_without_compiling
from torchrec_gnn.scores import Score
from torchrec_gnn.training.settings import EvalSettings

log = logging.getLogger(__name__)


def measure(
    model: GraphRecommender,
    score: Score,
    graph: Graph,
    dataset: Dataset,
    protocol: Protocol,
    settings: EvalSettings,
) -> tuple[dict[str, Any], Breakdown]:
    """The keys of `metrics.json` that need no training history. `graph` is what was learnt from."""
    pairs = plan(dataset, protocol)
    evaluator = evaluator_on(graph, pairs.masked_at_test, pairs.test, settings.ks)
    breakdown = Breakdown(evaluator.relevant, graph.user_degree, graph.item_degree, settings.ks)
    test, eval_s = timed_without_compiling(
        lambda: evaluate(evaluator, model, score, graph, breakdown)
    )
    alone: dict[str, float] = {}
    if model.has_vectors and not model.ranks_by_vectors:
        alone = evaluator.of_vectors(embed(model, graph), score.eval())
    related: dict[str, float] = {}
    if settings.item_to_item:
        if (queries := query_pairs(graph.interactions, pairs.test)).numel():
            options = score, settings.ks, settings.item_mrr_scale
            related = item_to_item_metrics(embed(model, graph)["item"], queries, *options)
        else:
            log.warning("No item-to-item metrics: no tested user has a training item to ask with.")
    metrics = {
        **prefixed("test", test),
        **prefixed("vectors", alone),
        **prefixed("popularity", evaluator.of_popularity(graph.item_degree)),
        **prefixed("item_to_item", related),
        "protocol": protocol,
        "chosen_on": "test" if protocol == "paper" else "hold-out",
        "time/eval_s": eval_s,
        "model/parameters": sum(weight.numel() for weight in model.parameters()),
        "data/name": dataset.name,
        **prefixed("data", dataset.counts),
        "data/users": dataset.num_users,
        "data/items": dataset.num_items,
        "data/train": pairs.final_train.size(1),
        "data/test": pairs.test.size(1),
        "data/users_tested": len(evaluator.users),
        "data/users_tested_cold": int((graph.user_degree[evaluator.users] == 0).sum()),
        "data/users_skipped": dataset.num_users - len(evaluator.users),
        **{f"data/{name}": value for name, value in dataset.fingerprints.items() if value},
    }
    return metrics, breakdown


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


def evaluator_on(graph: Graph, seen: Tensor, relevant: Tensor, ks: Sequence[int]) -> Evaluator:
    """For pairs among this graph's nodes, on its device."""
    device, shape = graph.interactions.row.device, graph.interactions.shape
    seen, relevant = seen.to(device), relevant.to(device)
    return Evaluator(Pattern(seen[0], seen[1], shape), Pattern(relevant[0], relevant[1], shape), ks)


def prefixed(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
