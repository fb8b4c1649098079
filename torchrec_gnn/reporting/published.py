"""The published figure that a job can be compared with, if there is one."""

import functools
from importlib import resources
from typing import Any, NamedTuple

import yaml

from torchrec_gnn.options import flat

SIZES = "data/users", "data/items", "data/train", "data/test"


class Published(NamedTuple):
    figures: dict[str, float]
    """By metric, such as `recall@20`."""
    source: str


def published_for_run(config: dict[str, Any], metrics: dict[str, Any]) -> Published | None:
    """Only under the papers' protocol, and on data that has exactly a published split's sizes."""
    split = split_of(metrics)
    return published_for(config, split) if split and metrics["protocol"] == "paper" else None


def split_of(metrics: dict[str, Any]) -> str | None:
    if "data/users_testable" in metrics:  # a sample of its users was tested
        return None
    sizes = [metrics.get(key) for key in SIZES]
    return next((split for split, known in _table()["splits"].items() if sizes == known), None)


def best_published(split: str) -> tuple[list[float], str]:
    """The figures with the highest recall on this split, and whose they are."""
    known = [variant for variant in _table()["variants"] if split in variant["figures"]]
    best = max(known, key=lambda variant: variant["figures"][split][0])
    return best["figures"][split], best["when"]["model"]


def published_for(config: dict[str, Any], split: str) -> Published | None:
    values = {"model.embedding_dim": 64} | flat(config)  # a model without a width has any
    for part, package in ("model", "models"), ("loss", "losses"), ("sampler", "samplers"):
        values[part] = str(values.get(f"{part}._target_")).removeprefix(f"torchrec_gnn.{package}.")
    for variant in _table()["variants"]:
        when = {"model.embedding_dim": 64, "sampler": "UniformSampler"} | variant["when"]
        is_excepted = any(
            values.get(key) == value for key, value in variant.get("unless", {}).items()
        )
        if split in variant["figures"] and when.items() <= values.items() and not is_excepted:
            figures = zip(("recall@20", "ndcg@20"), variant["figures"][split], strict=True)
            return Published({name: value for name, value in figures if value}, variant["source"])
    return None


@functools.cache
def _table() -> dict[str, Any]:
    text = resources.files(__package__).joinpath("published.yaml").read_bytes()
    return yaml.load(text, yaml.CSafeLoader)
