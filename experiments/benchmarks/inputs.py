"""The data and the recipes that the benchmarks run."""

import argparse
import functools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from experiments.composing import job, options_of
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.data import Dataset, Vocabulary, demo_dataset, published_dataset
from torchrec_gnn.data.protocol import plan
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.graph import Graph
from torchrec_gnn.training import Trainer

# Each is a paper's preset, for the data at hand or else for Gowalla, or a model's defaults.
RECIPES = "lightgcn ultragcn mf_ccl simplex ngcf sage pinsage mf youtubenet".split()


@functools.cache
def dataset(name: str, root: Path | None) -> Dataset:
    """A named data set, or a generated one of as many pairs as in `random_2000000`."""
    if size := re.fullmatch(r"random_(\d+)", name):
        return generated(int(size[1]))
    data = demo_dataset() if name == "demo" else published_dataset(name, root)
    return replace(data, item_features=None)  # the peers take none


def generated(pairs: int) -> Dataset:
    """About 25 pairs per user and 20 per item, with long tails."""
    rng, sizes = np.random.default_rng(0), (pairs // 25, pairs // 20)
    ends = [rng.permutation(n)[(rng.random(pairs) ** 1.5 * n).astype(int)] for n in sizes]
    whole = distinct(torch.from_numpy(np.stack(ends)), sizes[1])
    tested = torch.from_numpy(rng.random(whole.size(1)) < 0.1)
    users, items = (Vocabulary([*map(str, range(size))]) for size in sizes)
    return Dataset("random", users, items, whole[:, ~tested], whole[:, :0], whole[:, tested], False)


def graph(name: str, options: argparse.Namespace) -> Graph:
    """Of the pairs that `protocol=paper` trains on. Nothing derived from it is built yet."""
    data = dataset(name, options.data_root)
    return Graph.of(data.graph(plan(data, "paper").train).to(options.device))


def write_splits(name: str, options: argparse.Namespace, folder: Path) -> None:
    data = dataset(name, options.data_root)
    for part, pairs in ("train", plan(data, "paper").train), ("test", data.test):
        users, counts = pairs[0].unique_consecutive(return_counts=True)
        own = zip(users.tolist(), pairs[1].split(counts.tolist()), strict=True)
        lines = (" ".join(map(str, [user, *items.tolist()])) for user, items in own)
        (folder / f"{part}.txt").write_text("\n".join(lines))


def overrides(recipe: str, name: str, width: int, options: argparse.Namespace) -> list[str]:
    """For `torchrec-gnn train`, less the data."""
    common = [f"model.embedding_dim={width}", "protocol=paper", f"device={options.device}"]
    if recipe == "pinsage":  # with all its hard negatives, as from the seventh epoch on
        return ["model=pinsage", f"model.hidden_dim={width}", "sampler.curriculum=false", *common]
    presets = [
        p for p in (f"{recipe}_{name}", f"{recipe}_gowalla") if p in options_of("experiment")
    ]
    return [f"experiment={presets[0]}" if presets else f"model={recipe}", *common]


def trainer(recipe: str, name: str, width: int, options: argparse.Namespace) -> Trainer:
    config = job(*overrides(recipe, name, width, options))
    torch.manual_seed(0)
    model = build_model(config.model, dataset(name, options.data_root))
    loss, sampler = build("loss", config.loss), build("sampler", config.sampler)
    return Trainer(model, loss, sampler, graph(name, options), config.train, seed=0)
