from dataclasses import replace

import pytest
import torch

from tests.losses.test_losses import Bilinear
from tests.training.test_fit import DATA, run
from torchrec_gnn import InputError, fit, load_run
from torchrec_gnn.data import Vocabulary
from torchrec_gnn.losses import BCE, BPR
from torchrec_gnn.models import MF, NGCF, PinSAGE
from torchrec_gnn.samplers import UniformSampler
from torchrec_gnn.tensor_files import load_tensors
from torchrec_gnn.training import EvalSettings, Trainer, TrainSettings
from torchrec_gnn.training.selection import monitored

CUTTING = {"lr_cut": 0.1, "patience": 3}


def test_warm_up_decay_and_cuts():
    settings = TrainSettings(lr=1, warmup_epochs=1, lr_decay=0.5, lr_cut=0.1)
    rates = [settings.learning_rate(done, cuts=0) for done in (0.25, 1, 1.5, 2, 2.5, 3.5)]
    assert rates == [0.25, 1, 1, 1, 0.5, 0.25]
    assert [settings.learning_rate(2, cuts) for cuts in (2, 9)] == pytest.approx([0.01, 1e-6])


def test_a_failed_evaluation_rolls_back_and_cuts(tmp_path):
    weights, metrics, history = run(epochs=100, train=CUTTING, folder=tmp_path)
    best, lr = 0, 0.01
    for row in history:
        assert row["train/lr"] == pytest.approx(max(lr, 1e-6))
        lr *= 1 if row["val/ndcg@5"] > best else 0.1
        best = max(best, row["val/ndcg@5"])
    assert len(history) == metrics["best_epoch"] + 3
    last = load_tensors(tmp_path / "checkpoint.pt")["trainers"]["choose"]["weights"]
    assert torch.cat(list(last.values())).tolist() == weights


def test_cuts_survive_a_resume_and_are_replayed_by_refit(tmp_path):
    options = {"lr_cut": 0.9, "patience": None, "lr": 0.002}
    whole = run(epochs=30, train=options, protocol="refit", folder=tmp_path / "whole")
    run(epochs=20, train=options, protocol="refit", folder=tmp_path / "part")
    assert run(epochs=30, train=options | {"resume": tmp_path / "part"}, protocol="refit") == whole
    state = load_tensors(tmp_path / "whole" / "checkpoint.pt")
    assert state["trainers"]["refit"]["path"] == state["best"]["path"]
    assert state["best"]["path"][-1] > 0


def test_the_gradient_is_clipped():
    model, settings = MF(DATA.num_users, DATA.num_items), TrainSettings(clip_norm=0.01)
    Trainer(model, BCE(), UniformSampler(), DATA.graph(), settings, 0).train_epoch()
    assert torch.cat([table.grad for table in model.tables]).norm() == pytest.approx(0.01, rel=1e-3)


def test_evaluation_can_become_more_frequent_and_monitor_a_sum():
    settings = EvalSettings(every=3, every_epoch_from=7, monitor="recall@20+ndcg@20")
    assert [epoch for epoch in range(1, 10) if settings.is_due(epoch)] == [3, 6, 7, 8, 9]
    assert monitored({"recall@20": 1, "ndcg@20": 2, "map@20": 4}, settings.monitor) == 3


def test_ngcf_starts_from_mfs_vectors(tmp_path):
    mf, ngcf = MF(DATA.num_users, DATA.num_items), NGCF(DATA.num_users, DATA.num_items)
    fit(mf, DATA, train={"epochs": 1}, folder=tmp_path)
    fit(ngcf, DATA, train={"epochs": 0, "init_from": tmp_path}, seed=1)
    torch.testing.assert_close(ngcf.tables, mf.tables, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("source", "make", "dataset", "message"),
    [
        ("paper", MF, DATA, "saw pairs that this run holds out"),
        ("refit", MF, DATA, "saw pairs that this run holds out"),
        (
            "validation",
            MF,
            replace(DATA, items=Vocabulary([*map(str, range(80))])),
            "none of these",
        ),
        ("validation", lambda *sizes: MF(*sizes, 8), DATA, "embedding_dim=64, and this one 8"),
        ("validation", lambda _, items: PinSAGE(items), DATA, "no table in common"),
    ],
)
def test_a_start_that_leaks_or_does_not_fit_is_refused(tmp_path, source, make, dataset, message):
    sizes = DATA.num_users, DATA.num_items
    fit(MF(*sizes), DATA, train={"epochs": 0}, protocol=source, folder=tmp_path)
    with pytest.raises(InputError, match=message):
        fit(make(*sizes), dataset, train={"init_from": tmp_path})


def test_a_learnt_score_is_seeded_trained_and_saved(tmp_path):
    weights = []
    for folder in tmp_path, None:
        model, loss = MF(DATA.num_users, DATA.num_items, 8), BPR(score=Bilinear(8))
        metrics = fit(model, DATA, loss, train={"epochs": 10, "lr": 0.01}, folder=folder).metrics
        weights.append(loss.score.lin.weight.cpu())
    assert metrics["test/recall@20"] > 0.9
    torch.testing.assert_close(*weights)
    torch.testing.assert_close(
        load_run(tmp_path, trust=True).loss.ranking_score.lin.weight, weights[0]
    )


def test_a_learnt_score_that_would_go_wrong_is_refused():
    bare, unsqueezed = Bilinear(64), Bilinear(64)
    bare.scale = torch.nn.Parameter(torch.ones(()))
    unsqueezed.forward = lambda users, items: (users * items).sum(-1, keepdim=True)
    for score, message in (bare, "reset_parameters"), (unsqueezed, "one score per pair"):
        with pytest.raises(InputError, match=message):
            fit(MF(DATA.num_users, DATA.num_items), DATA, BPR(score=score))
    with pytest.raises(InputError, match="nothing would train"):
        BPR(ranking_score=bare)
