"""How well users fare who were left out of training and are served from their history.

The model is trained twice: on everyone, and without every tenth user. Both serve those users.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from experiments.composing import job, train
from torchrec_gnn import Recommender, load_run
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.schema import build
from torchrec_gnn.data import Dataset
from torchrec_gnn.files import METRICS
from torchrec_gnn.training import SavedRun

EVERY, K = 10, 20


def items_by_user(dataset: Dataset, pairs: Tensor) -> dict[str, list[str]]:
    """Of the users who are left out."""
    found: dict[str, list[str]] = {}
    for user, item in pairs[:, pairs[0] % EVERY == 0].T.tolist():
        found.setdefault(dataset.users.ids[user], []).append(dataset.items.ids[item])
    return found


def recall_from_history(recommender: Recommender, dataset: Dataset) -> float:
    """A history is the user's training items. Their hold-out is masked, as in any test."""
    histories, masked, relevant = (
        items_by_user(dataset, pairs) for pairs in (dataset.train, dataset.valid, dataset.test)
    )
    total = 0.0
    for user, wanted in relevant.items():
        found = recommender.recommend(history=histories[user], k=K, exclude=masked.get(user))
        total += len(set(found.items) & set(wanted)) / len(wanted)
    return total / len(relevant)


def recall_when_trained_on(run: SavedRun) -> float:
    dataset = run.dataset
    tested = replace(dataset, test=dataset.test[:, dataset.test[0] % EVERY == 0])
    return replace(run, dataset=tested).evaluate([K])[f"test/recall@{K}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.new_users", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for torchrec-gnn train")
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="finished runs here are reused")
    options = parser.parse_args()
    reuse_freed_memory()
    root = json.dumps(options.data_root and str(options.data_root))
    config = job("dataset=gowalla", f"data_root={root}", *options.overrides)
    whole = build("dataset", config.dataset)
    splits = {name: getattr(whole, name) for name in ("train", "valid", "test")}
    fewer = replace(whole, **{name: p[:, p[0] % EVERY != 0] for name, p in splits.items()})
    folders = [options.folder / f"{config.model_name}_{name}" for name in ("with", "without")]
    for dataset, folder in zip((whole, fewer), folders, strict=True):
        if not (folder / METRICS).exists():
            train(config, dataset, folder=folder)
    trained = recall_when_trained_on(load_run(folders[0]))
    new = recall_from_history(Recommender.load(folders[1]), whole)
    print(f"Recall@{K}: {trained:.4f} trained on, {new:.4f} from a history ({new / trained:.1%})")


if __name__ == "__main__":
    main()
