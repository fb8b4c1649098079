"""On a user's own log, a run reports held-out figures and then serves from all pairs."""

import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from experiments.grid import planted_clusters
from torchrec_gnn import Recommender, fit, load_run
from torchrec_gnn.data import read_log
from torchrec_gnn.models import EASE, MF, Hybrid

DATA = replace(planted_clusters(), is_own_log=True)
SHORT = {"epochs": 2, "max_steps": 3}
# Training lasts to time 17, the hold-out is 18 and 19, and the test 20 to 24.
ROWS = [
    *((f"u{n}", "classic") for n in range(3, 12)),
    *(("u0", f"rare{n}") for n in range(7)),
    *[("u1", "rare0"), ("u2", "rare1"), ("u3", "craze"), ("u4", "craze")],
    *[("u0", "craze"), ("u1", "craze"), ("u2", "classic"), ("new", "craze"), ("new", "rare0")],
]
LOG = pd.DataFrame(ROWS, columns=["user", "item"]).assign(time=range(25))
OWN = "dataset=file", "dataset.path=log.csv", "model=itemknn", "eval.ks=[1,20]"


@pytest.fixture
def log(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)


def test_the_summary_says_who_is_counted_and_what_popularity_gets(train, log):
    run = train(*OWN)
    assert "Split by time: training from 0, hold-out from 18, test from 20 to 24." in run.err
    counted = "Tested on 3 users; 1 new users are left out; 2 of 3 test pairs have a new item"
    assert counted in run.out
    assert "recent popularity" in run.out
    assert (run.metrics["protocol"], run.metrics["data/split"]) == ("final", "time")
    assert run.metrics["popularity/recall@1"] == pytest.approx(1 / 3)  # u2 takes the classic
    assert run.metrics["recent_popularity/recall@1"] == pytest.approx(2 / 3)
    assert "protocol: final" in (run.folder / "config.yaml").read_text()


def test_an_item_from_the_last_days_is_recommended_on_its_merit(train, log):
    served = Recommender.load(train(*OWN).folder)
    assert served.recommend("u5", k=1).items == ["craze"]  # which u3 and u4 took after the classic


def test_a_sweep_spares_the_last_fit_and_resuming_adds_it(train, log):
    sweep = train("-m", *OWN, "model.num_neighbors=2,3", into="sweep")
    job = json.loads((sweep.folder / "1/metrics.json").read_text())
    assert (job["protocol"], job["data/train"]) == ("validation", 18)
    final = train("train.resume=sweep/1", "protocol=final").metrics
    assert (final["data/train"], final["val/recall@1"]) == (25, job["val/recall@1"])


@pytest.mark.parametrize("make", [Hybrid, MF, lambda users, items, width: EASE(items)])
def test_the_figures_are_those_of_validation_and_evaluate_repeats_them(tmp_path, make):
    def run(**options):
        model = make(DATA.num_users, DATA.num_items, 8)
        return fit(model, DATA, train=SHORT if model.has_vectors else None, **options).metrics

    held_out, final = run(protocol="validation"), run(folder=tmp_path)
    saved = load_run(tmp_path)
    before = {name: weight.clone() for name, weight in saved.model.state_dict().items()}
    again = saved.evaluate()
    for key in "test/recall@20", "test/ndcg@20", "popularity/recall@20":
        assert held_out[key] == final[key] == again[key]
    assert len(saved.graph().interactions) == DATA.all_pairs.size(1)
    torch.testing.assert_close(dict(saved.model.state_dict()), before, rtol=0, atol=0)


def test_a_validation_run_resumes_into_what_a_final_run_would_be(tmp_path):
    whole, resumed = (MF(DATA.num_users, DATA.num_items, 8) for _ in range(2))
    fit(whole, DATA, train=SHORT)
    fit(resumed, DATA, train=SHORT, protocol="validation", folder=tmp_path)
    fit(resumed, DATA, train=SHORT | {"resume": tmp_path})
    assert torch.equal(whole.item_embedding.weight, resumed.item_embedding.weight)


def test_a_warm_start_tests_the_tested_weights_and_serves_the_served_ones(tmp_path):
    first, second = (MF(DATA.num_users, DATA.num_items, 8) for _ in range(2))
    before = fit(first, DATA, train=SHORT, folder=tmp_path).metrics
    after = fit(second, DATA, train={"epochs": 0, "init_from": tmp_path}).metrics
    assert (after["data/test"], after["test/ndcg@20"]) == (
        DATA.test.size(1),
        before["test/ndcg@20"],
    )
    assert torch.equal(first.item_embedding.weight, second.item_embedding.weight)


def test_a_frame_is_ones_own_log():
    data = read_log(LOG)
    assert fit(EASE(data.num_items), data).metrics["protocol"] == "final"
