"""Runs that earlier releases wrote. `lists.json` has what commit 49be3e2 recommended from each."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from torchrec_gnn import Recommender, load_run

FIXTURES = Path(__file__).parent / "fixtures"
LISTS = json.loads((FIXTURES / "lists.json").read_text())
FINISHED = [name for name in LISTS if (FIXTURES / name / "model.pt").exists()]


def assert_recommends(folder, expected):
    recommender = Recommender.load(folder)
    found = {
        "users": recommender.recommend(recommender.users[:3], k=3),
        "history": recommender.recommend(history=recommender.items[:2], k=3),
    }
    for kind, rows in expected.items():
        assert found[kind].items == [item for item, _ in rows]
        assert found[kind].scores == pytest.approx([score for _, score in rows], rel=1e-4, abs=2e-6)


@pytest.fixture
def format_3(tmp_path):
    copy = shutil.copytree(FIXTURES / "format_3", tmp_path, dirs_exist_ok=True)
    for record in *copy.rglob("config.yaml"), *copy.rglob("job.json"):
        record.write_text(record.read_text().replace("DATA", (copy / "log.csv").as_posix()))
    return copy


@pytest.mark.parametrize("name", FINISHED)
def test_a_stored_run_gives_its_lists_and_its_metrics(name):
    folder = FIXTURES / name
    assert f"format_{torch.load(folder / 'model.pt')['format_version']}" == name.split("/")[0]
    assert_recommends(folder, LISTS[name])
    recorded = json.loads((folder / "metrics.json").read_text())
    tested = {key: value for key, value in recorded.items() if key.startswith("test/")}
    again = load_run(folder).evaluate()
    assert {key: again[key] for key in tested} == pytest.approx(tested)


def test_a_killed_format_3_run_ends_as_an_unbroken_one_did(train, format_3):
    resumed = train("train.resume=interrupted", into="interrupted")
    assert "after epoch 3" in resumed.err
    assert resumed.metrics["epochs"] == 6
    assert_recommends(resumed.folder, LISTS["format_3/interrupted"])


def test_a_format_3_hybrid_trains_further(train, format_3):
    resumed = train("train.resume=hybrid", "train.epochs=11")
    assert "after epoch 10" in resumed.err
    assert resumed.metrics["epochs"] == 11


def test_a_format_3_sweep_is_reported_and_extended(train, command, format_3):
    recorded = json.loads((format_3 / "sweep/1/metrics.json").read_text())["test/recall@5"]
    assert f"{recorded:.4f}" in command("report", "sweep").out
    options = (
        "dataset=file dataset.path=log.csv model.embedding_dim=4 eval.ks=[5] eval.monitor=recall@5 "
        "train.epochs=5 train.lr=0.05 model=mf,lightgcn,ngcf"
    )
    again = train("-m", *options.split(), into="sweep")
    assert (again.code, again.err.count("Skipping")) == (0, 2)
    assert (format_3 / "sweep/2/model.pt").exists()
