"""Hides a tenth of the items from PinSAGE's training, then ranks them for each user.

The baseline is the mean cosine between an item's features and those of the user's items.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs
import torch
from torch import Tensor

from experiments.composing import job, train
from torchrec_gnn.cli.schema import build
from torchrec_gnn.data import Dataset, Vocabulary
from torchrec_gnn.data.content import word_counts
from torchrec_gnn.evaluation import Evaluator
from torchrec_gnn.models.item_inputs import unit_rows
from torchrec_gnn.ops import Pattern, top_k_of_scores

HIDDEN_SHARE = 0.1


def without_items(dataset: Dataset, hidden: Tensor) -> Dataset:
    """The data as if the hidden items did not exist."""
    kept, position = (~hidden).nonzero().squeeze(1), (~hidden).cumsum(0) - 1
    splits: dict[str, Any] = {}
    for name in "train", "valid", "test":
        users, items = (pairs := getattr(dataset, name))[:, ~hidden[pairs[1]]]
        splits[name] = torch.stack([users, position[items]])
    ids = dataset.items.ids
    smaller = replace(dataset, items=Vocabulary([ids[item] for item in kept.tolist()]), **splits)
    return smaller.with_features(ids, dataset.item_features)


def hide_some(dataset: Dataset) -> Tensor:
    order = torch.randperm(dataset.num_items, generator=torch.Generator().manual_seed(0))
    return order < HIDDEN_SHARE * dataset.num_items


class ColdTask:
    """Each user who has a training item ranks the hidden items; any pair with one is a hit."""

    def __init__(self, dataset: Dataset, hidden: Tensor) -> None:
        self.hidden = hidden.nonzero().squeeze(1)
        self.known = dataset.train[:, ~hidden[dataset.train[1]]]
        users, items = torch.cat([dataset.train_and_valid, dataset.test], dim=1)
        wanted = hidden[items] & torch.isin(users, self.known[0])
        shape = dataset.num_users, len(self.hidden)
        relevant = Pattern(users[wanted], (hidden.cumsum(0) - 1)[items[wanted]], shape)
        self.evaluator = Evaluator(Pattern(users[:0], items[:0], shape), relevant, [20])
        ones, size = torch.ones(self.known.size(1)), (dataset.num_users, dataset.num_items)
        self.histories = torch.sparse_coo_tensor(self.known, ones, size, check_invariants=True)

    def of_scores(self, scores: Tensor) -> dict[str, float]:
        nothing = self.evaluator.seen
        return self.evaluator.of_ranker(
            lambda users, k: top_k_of_scores(scores[users], k, nothing, users).indices
        )

    def of_features(self, features: Tensor) -> dict[str, float]:
        items = unit_rows(features.to_sparse_coo())
        return self.of_scores(
            self.histories @ (items @ items.index_select(0, self.hidden).to_dense().T)
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.cold_items", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for torchrec-gnn train")
    parser.add_argument("--data-root", type=Path)
    parser.add_argument(
        "--validate", action="store_true", help="for tuning: drop the hidden items, and hide others"
    )
    options = parser.parse_args()
    root = options.data_root or platformdirs.user_cache_path("torchrec_gnn") / "data"
    base = "model=pinsage", "dataset=citeulike_t", "model.use_ids=false", "eval.item_to_item=false"
    config = job(*base, f"data_root={json.dumps(str(root))}", *options.overrides)
    dataset = build("dataset", config.dataset)
    if options.validate:
        dataset = without_items(dataset, hide_some(dataset))
    hidden = hide_some(dataset)
    task = ColdTask(dataset, hidden)

    model, loss, metrics = train(config, without_items(dataset, hidden))
    with torch.no_grad():
        vectors = model.cpu().eval()(dataset.graph(task.known))
        score = loss.cpu().ranking_score
        users, items = score.prepare(vectors["user"]), score.prepare(vectors["item"][task.hidden])
        rows = {
            f"PinSAGE, epoch {metrics['best_epoch']}": task.of_scores(score.all_pairs(users, items))
        }
    rows["Cosine on the model's features"] = task.of_features(dataset.item_features)
    if dataset.name == "citeulike_t":
        counts = word_counts(root / "citeulike-t" / "mult.dat")
        articles = torch.tensor([int(id_) for id_ in dataset.items.ids])
        rows["Cosine on raw word counts"] = task.of_features(counts.index_select(0, articles))

    print(f"{len(task.hidden):,} hidden items, {len(task.evaluator.users):,} users\n")
    print("| Ranker | Recall@20 | NDCG@20 |\n|---|--:|--:|")
    for name, row in rows.items():
        print(f"| {name} | {row['recall@20']:.4f} | {row['ndcg@20']:.4f} |")


if __name__ == "__main__":
    main()
