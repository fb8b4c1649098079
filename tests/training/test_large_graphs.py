"""The estimate of memory, samples of users, and the mapped cache."""

import re
from pathlib import Path

import pytest
import torch

from experiments.composing import job
from tests.helpers import clusters
from torchrec_gnn import fit
from torchrec_gnn.data import demo_dataset, read_splits
from torchrec_gnn.models import MF
from torchrec_gnn.ops import Pattern
from torchrec_gnn.options import LATER_SETTINGS, flat
from torchrec_gnn.training import EvalSettings, memory

TINY = Path(__file__).parents[1] / "fixtures" / "format_1"


def test_tables_that_cannot_fit_are_refused_before_they_exist(train):
    run = train("model=mf", f"model.embedding_dim={2**30}")
    # 1,600 rows of 4 GiB, five times over.
    assert "needs at least 34,359.7 GB of memory on cpu" in run.err
    assert "model.embedding_dim=" in run.err


@pytest.mark.parametrize(
    ("options", "room", "advice"),
    [
        ("model=mf sampler.num_negatives=2000 train.batch_size=4096", 3e7, "train.batch_size=256"),
        ("model=ngcf model.num_layers=9 model.embedding_dim=256", 7e7, "train.route=sampled"),
        ("model=mf model.embedding_dim=512", 9e6, "model.embedding_dim=128"),
    ],
)
def test_the_setting_that_a_refusal_names_is_accepted(train, monkeypatch, options, room, advice):
    monkeypatch.setattr(memory, "usable_memory", lambda _: room)
    refused = train(*options.split(), "train.epochs=0")
    assert re.search("With (.*) it would need", refused.err)[1] == advice
    assert train(*options.split(), "train.epochs=0", advice).code == 0


def test_a_sample_of_users_is_fixed_and_gets_their_own_figures():
    data, runs = demo_dataset(), []
    for seed, settings in (
        (0, {}),
        (0, {"valid_users": 50}),
        (0, {"test_users": 70}),
        (1, {"test_users": 70}),
    ):
        runs.append(fit(MF(1000, 600, 8), data, seed=seed, train={"epochs": 1}, eval=settings))
    exact, validated, sampled, other = runs
    assert validated.metrics["test/recall@20"] == exact.metrics["test/recall@20"]
    assert validated.metrics["val/recall@20"] != exact.metrics["val/recall@20"]
    assert "data/users_testable" not in validated.metrics
    users = sampled.per_user["user"]
    assert (len(users), users.tolist()) == (70, other.per_user["user"].tolist())
    assert sampled.metrics["test/recall@20"] == pytest.approx(
        exact.per_user["recall@20"][users].mean()
    )
    assert sampled.metrics["data/users_testable"] == 1000


def test_only_a_large_graph_is_validated_on_a_sample():
    assert EvalSettings().users_to_validate(52_643, 91_599) is None
    assert EvalSettings().users_to_validate(200_000, 100_000) == 10_000
    assert EvalSettings(valid_users=None).users_to_validate(200_000, 100_000) is None


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_the_cached_graph_lies_in_its_file(isolated_cache):
    for _ in "built", "found":
        data = read_splits(TINY / "data")
        pattern = data.graph_on("cpu", data.train).interactions
        spans = [
            [int(end, 16) for end in line.split()[0].split("-")]
            for line in Path("/proc/self/maps").read_text().splitlines()
            if str(isolated_cache) in line
        ]
        for part in pattern.row, *pattern.compressed, *pattern.transposed.compressed:
            assert any(start <= part.data_ptr() < end for start, end in spans)
        fresh = Pattern(*data.train.flip(0), pattern.shape[::-1])
        torch.testing.assert_close(pattern.transposed.compressed, fresh.compressed)


def test_older_runs_count_as_having_the_later_settings_defaults(train):
    assert LATER_SETTINGS.items() <= flat(job().model_dump()).items()
    data = "dataset=file", f"dataset.path={TINY / 'data'}"
    refused = train(f"train.resume={TINY}", *data, "train.route=sampled")
    assert "it has train.route=full, not sampled" in refused.err


def test_a_fanout_without_its_route_is_refused():
    with pytest.raises(
        ValueError, match=r"train\.fanout has no effect without train\.route=sampled"
    ):
        fit(MF(120, 80), clusters(), train={"fanout": 5})
