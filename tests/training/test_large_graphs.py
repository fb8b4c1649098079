"""The estimate of memory, samples of users, and the mapped cache."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from experiments.composing import job
from tests.helpers import clusters
from torchrec_gnn import Recommender, fit, load_run
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.data import demo_dataset, read_splits
from torchrec_gnn.models import MF, CosineGCN, Hybrid
from torchrec_gnn.ops import Pattern
from torchrec_gnn.options import LATER_SETTINGS, flat
from torchrec_gnn.reporting import Report
from torchrec_gnn.reporting.layout import subtitle
from torchrec_gnn.training import EvalSettings, memory
from torchrec_gnn.training.recipe import Recipe

TINY = Path(__file__).parents[1] / "fixtures" / "format_1"
NGCF = "model=ngcf model.embedding_dim=256 train.batch_size=4"


def test_tables_that_cannot_fit_are_refused_before_they_exist(train):
    run = train("model=mf", f"model.embedding_dim={2**30}")
    # 1,600 rows of 4 GiB, five times over, and two for each of a batch's 512.
    assert "needs at least 38,757.8 GB of memory on cpu" in run.err
    assert "model.embedding_dim=" in run.err


@pytest.mark.parametrize(
    ("options", "room", "advice"),
    [
        (
            "model=mf sampler.num_negatives=2000 train.batch_size=4096",
            3.6e7,
            "train.batch_size=256",
        ),
        (NGCF, 3e7, "train.route=sampled model.embedding_dim=128"),
        ("model=mf model.embedding_dim=512", 1.2e7, "model.embedding_dim=128"),
    ],
)
def test_the_setting_that_a_refusal_names_is_accepted(train, monkeypatch, options, room, advice):
    monkeypatch.setattr(memory, "usable_memory", lambda _: room)
    refused = train(*options.split(), "train.epochs=0")
    assert re.search("With (.*) it should fit", refused.err)[1] == advice
    assert train(*options.split(), "train.epochs=0", *advice.split()).code == 0


def test_a_narrower_table_is_not_advised_for_wide_layers(train, monkeypatch):
    monkeypatch.setattr(memory, "usable_memory", lambda _: 5e7)
    refused = train("model=pinsage", "model.hidden_dim=4096", "train.epochs=0")
    assert memory.NOTHING_FITS in refused.err


@pytest.mark.parametrize("model", ["lightgcn", "ngcf", "sage", "cosinegcn"])
def test_a_sample_that_reaches_every_node_saves_no_memory(model):
    config, data = job(f"model={model}", "train.batch_size=1000"), demo_dataset()
    parts = (
        build_model(config.model, data),
        *(build(part, getattr(config, part)) for part in ("loss", "sampler")),
    )
    full = memory.Load.of(Recipe(data, *parts, "validation", 0, config.train, config.eval))
    assert replace(full, is_sampled=True, updates_rows=True).bytes > full.bytes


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


def test_a_sampled_test_can_be_made_exact_later(tmp_path):
    data, short = clusters(), {"train": {"epochs": 1}}
    exact = fit(MF(120, 80, 8), data, **short).metrics
    sampled = fit(MF(120, 80, 8), data, **short, eval={"test_users": 9}, folder=tmp_path).metrics
    run = load_run(tmp_path)
    assert run.evaluate()["test/recall@20"] == sampled["test/recall@20"] != exact["test/recall@20"]
    assert run.evaluate(all_users=True)["test/recall@20"] == exact["test/recall@20"]


def test_an_export_calls_a_sample_a_sample(tmp_path, caplog):
    short = {"train": {"epochs": 1}, "eval": {"test_users": 9}}
    fit(Hybrid(120, 80, 16), clusters(), **short, folder=tmp_path / "run")
    Recommender.load(tmp_path / "run").export(tmp_path / "vectors")
    assert "(protocol=validation, on a sample of users)" in caplog.text


def test_tuning_does_not_depend_on_the_sample_that_chooses():
    data, models = demo_dataset(), [CosineGCN(1000, 600, 16) for _ in range(3)]
    for model, users in zip(models, (None, 80), strict=False):
        fit(model, data, train={"epochs": 2}, eval={"valid_users": users})
    whole, sampled, untuned = (model.prior.tolist() for model in models)
    assert sampled == whole != untuned


def test_a_report_names_samples_and_ranks_each_apart(train):
    run = train("-m", "model=popularity", "eval.valid_users=null,30", "eval.test_users=40")
    first, second = map(subtitle, Report.of(run.folder).boards)
    assert "Validated on a sample of 30 users" in first + second
    assert ("Validated" in first) != ("Validated" in second)
    assert all("Test estimated from 40 of 1,000 users" in text for text in (first, second))


def test_trained_and_training_free_models_share_a_sampled_board(train):
    run = train("-m", "model=mf,itemknn", "protocol=paper", "eval.valid_users=40", "train.epochs=1")
    (board,) = Report.of(run.folder).boards
    assert "Validated on a sample of 40 users" in subtitle(board)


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
    assert (
        LATER_SETTINGS.items() <= flat(job("dataset=file", "dataset.path=x").model_dump()).items()
    )
    data = "dataset=file", f"dataset.path={TINY / 'data'}"
    refused = train(f"train.resume={TINY}", *data, "train.route=sampled")
    assert "it has train.route=full, not sampled" in refused.err


def test_a_fanout_without_its_route_is_refused():
    with pytest.raises(
        ValueError, match=r"train\.fanout has no effect without train\.route=sampled"
    ):
        fit(MF(120, 80), clusters(), train={"fanout": 5})
