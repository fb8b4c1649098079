"""Times a training step with many negatives beside the gather baseline, taking turns.

The baseline looks up a rows × negatives × width tensor, multiplies and sums, with default Adam, as
the reference code of UltraGCN and SimpleX does. Both sides get the same batches and the same loss.
"""

import argparse
import copy
import json
import statistics
import time
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from experiments.composing import job
from torchrec_gnn.batch import Batch
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.losses import CCL, Loss, UltraGCNLoss
from torchrec_gnn.models import TableRecommender
from torchrec_gnn.training import Trainer

WARM_UP_STEPS = 3


def gathered_loss(model: TableRecommender, loss: Loss, batch: Batch) -> Tensor:
    """CCL or UltraGCN's loss, written directly on looked-up vectors."""
    users, items = model.user_embedding(batch.users).unsqueeze(1), model.item_embedding(batch.items)
    l2 = loss.l2_weight / 2 * sum(table.square().sum() for table in model.tables)
    if isinstance(loss, CCL):
        users = loss.dropout(F.normalize(users, dim=-1))
        scores = (users * F.normalize(items, dim=-1)).sum(-1)
        pushed = (scores[:, 1:] - loss.margin).relu().mean(1) * (loss.negative_weight or 0)
        return ((1 - scores[:, 0]).relu() + pushed).mean() + l2
    assert isinstance(loss, UltraGCNLoss)
    scores = (users * items).sum(-1)
    beta = loss.user_beta[batch.users].unsqueeze(1) * loss.item_beta[batch.items]
    pulled = (loss.w1 + loss.w2 * beta[:, 0]) * F.softplus(-scores[:, 0])
    pushed = ((loss.w3 + loss.w4 * beta[:, 1:]) * F.softplus(scores[:, 1:])).mean(1)
    similar, weights = (part[batch.positives] for part in loss.similar_items)
    related = weights * F.softplus(-(users * model.item_embedding(similar)).sum(-1))
    return (pulled + loss.negative_weight * pushed).sum() + loss.item_weight * related.sum() + l2


def compare(preset: str, options: argparse.Namespace) -> str:
    root = json.dumps(options.data_root and str(options.data_root))
    shape = "train.batch_size=512", "sampler.num_negatives=1500"
    config = job(f"experiment={preset}", f"dataset={options.dataset}", f"data_root={root}", *shape)
    dataset = build("dataset", config.dataset)
    model, loss = build_model(config.model, dataset), build("loss", config.loss)
    assert isinstance(model, TableRecommender)
    peer, graph = copy.deepcopy(model), dataset.graph(dataset.train_and_valid)
    optimizer = torch.optim.Adam(peer.parameters(), config.train.lr)
    trainer = Trainer(model, loss, build("sampler", config.sampler), graph, config.train, seed=0)

    def peer_step(batch: Batch) -> None:
        optimizer.zero_grad()
        gathered_loss(peer, loss, batch).backward()
        if config.train.clip_norm:
            torch.nn.utils.clip_grad_norm_(peer.parameters(), config.train.clip_norm)
        optimizer.step()

    times: tuple[list[float], list[float]] = [], []
    batches = trainer.sampler.batches(trainer.batch_size, torch.Generator())
    for batch in islice(batches, WARM_UP_STEPS + options.steps):
        for step, taken in zip((trainer.step, peer_step), times, strict=True):
            start = time.perf_counter()
            step(batch)
            taken.append(time.perf_counter() - start)
    ours, theirs = (1000 * statistics.median(taken[WARM_UP_STEPS:]) for taken in times)
    return f"| `{preset}` | {ours:.1f} | {theirs:.0f} | {theirs / ours:.1f}× |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="gowalla")
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--steps", type=int, default=30)
    options = parser.parse_args()
    reuse_freed_memory()  # as the command does
    print("| Preset | Ours, ms | Gather baseline, ms | Baseline / ours |\n|---|--:|--:|--:|")
    for preset in "ultragcn_gowalla", "mf_ccl_gowalla":
        print(compare(preset, options), flush=True)


if __name__ == "__main__":
    main()
