"""Scores, best users and explanations agree with `recommend`, for each way of ranking."""

import functools
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from tests.serving.test_recommender import DATA, OWNED, UNTRAINED, Distance, group, serve
from torchrec_gnn import Recommender, fit
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import GFCF, MF, Hybrid, ItemKNN
from torchrec_gnn.training import SavedRun

SIZES = DATA.num_users, DATA.num_items


class Squared(ItemKNN):
    is_linear = False

    def scores(self, graph, histories):
        return super().scores(graph, histories).square()


@functools.cache
def saved(name):
    torch.manual_seed(0)
    if name in ("itemknn", "gfcf", "not linear"):
        model = {"itemknn": ItemKNN, "gfcf": GFCF, "not linear": Squared}[name](DATA.num_items)
        fit(model, DATA, protocol="validation")
        return SavedRun(model.eval(), BPR(), DATA, {"protocol": "validation"})
    model = Hybrid(*SIZES, 8) if name == "hybrid" else MF(*SIZES, 16)
    loss = BPR(score={"learnt score": Distance(), "cosine": "cosine"}.get(name, "dot"))
    fit(model, DATA, loss, protocol="validation", train={"epochs": 20, "lr": 0.02})
    if name == "hybrid":
        model.shape.copy_(torch.tensor([0.2, 1.5, 4, 0.2]))
        model.mix.copy_(torch.tensor([0.1, 0, 2, 3]))
    return SavedRun(model.eval(), loss, DATA, {"protocol": "validation"})


@pytest.fixture(params=["dot", "cosine", "learnt score", "hybrid", "itemknn", "gfcf", "not linear"])
def name(request, monkeypatch):
    monkeypatch.setattr("torchrec_gnn.histories.MAX_BLOCK_SCORES", 16 * DATA.num_users)
    monkeypatch.setattr("torchrec_gnn.serving.neighbors.MAX_BLOCK_SCORES", 50)
    monkeypatch.setattr("torchrec_gnn.serving.explaining.MAX_BLOCK_PARTS", 50)
    return request.param


def assert_agrees_with_recommend(served):
    lists = served.recommend(served.users, 1000).to_pandas()
    mixed = lists.sample(frac=1, random_state=0)
    assert served.score(mixed["user"], mixed["item"]) == pytest.approx(mixed["score"], abs=1e-4)
    some = mixed[:300]
    expected = some.sort_values("rank").groupby("user").head(2)
    found = served.recommend(served.users, 2, candidates=some)
    assert sorted(found.scores) == pytest.approx(sorted(expected["score"]), abs=1e-4)
    for item in served.items[:2]:
        own = lists[lists["item"] == item].set_index("user")["score"]
        best = served.best_users([item, served.items[2]], 1000).to_pandas().query("item == @item")
        assert sorted(best["user"]) == sorted(own.index)
        assert list(best["score"]) == pytest.approx(list(own[best["user"]]), abs=1e-4)
        assert best["score"].is_monotonic_decreasing


def test_scores_candidates_and_best_users_agree_with_the_lists(name):
    assert_agrees_with_recommend(serve(saved(name)))


@pytest.mark.parametrize("folder", ["format_1", "format_2/0", "format_3/hybrid"])
def test_a_stored_run_serves_them_too(folder):
    served = Recommender.load(Path(__file__).parents[1] / "fixtures" / folder)
    assert_agrees_with_recommend(served)
    assert len(served.similar_users(served.users[0], 3)) == 3
    assert any(served.recommend(served.users[:3], explain=True).because)


def test_histories_weights_and_unknown_users_move_the_lists(name):
    served = serve(saved(name))
    plain, had = served.recommend("u5"), sorted(OWNED["u5"] & learnt_by("u5"))
    assert served.recommend("u5", history=had[:2]).scores == pytest.approx(plain.scores, abs=1e-4)
    since = dict.fromkeys(["i2", "i6", "i10", "i14"], 30)
    assert {group(item) for item in served.recommend("u5", 3, history=since).items} == {2}
    for weights, expected in ((20, 1), 1), ((1, 20), 2):
        history = dict(zip(["i1", "i2"], weights, strict=True))
        assert group(served.recommend(history=history).items[0]) == expected
    mixed = served.recommend(["new", "u5"], unknown_users="popular")
    expected = [*served.recommend(history=[]).scores, *plain.scores]
    assert mixed.scores == pytest.approx(expected, abs=1e-4)
    alike = served.similar_users(["u5", "late"], 3).items
    assert [group(user) for user in alike] == [1, 1, 1, 2, 2, 2]


def learnt_by(user):
    return {DATA.items.ids[i] for u, i in DATA.train.T.tolist() if DATA.users.ids[u] == user}


@pytest.mark.parametrize("user", [None, "u5"])
def test_a_part_is_the_fall_without_its_item_or_a_share_of_the_score(name, user):
    served, history = serve(saved(name)), {"i2": 3.0, "i6": 1.0, "i100": 0.5}
    found = served.recommend(user, 4, history=history, explain="all")
    for row in found:
        assert row.because.keys() <= history.keys() | learnt_by(user)
        if name == "hybrid":
            degree = (DATA.train[1] == DATA.items.ids.index(row.item)).sum()
            assert sum(row.because.values()) + 0.1 * degree.log() == pytest.approx(
                row.score, abs=1e-4
            )
            continue
        for left_out in history:
            rest = {item: weight for item, weight in history.items() if item != left_out}
            (without,) = served.recommend(user, history=rest, candidates=row.item).scores
            assert row.because.get(left_out, 0) == pytest.approx(row.score - without, abs=1e-4)


def test_explanations_in_bulk_and_after_reranking_are_each_users_own(name):
    served, users = serve(saved(name)), ["u1", "new", "late", "u6"]
    options = {"k": 1000, "explain": "all", "unknown_users": "popular"}
    whole = served.recommend(users, **options)
    again = serve(saved("dot")).recommend(users[::-1], rerank=served, **options)
    expected = {(row.user, row.item): pytest.approx(row.because, abs=1e-4) for row in whole}
    assert {(row.user, row.item): row.because for row in again} == expected
    assert not any(row.because for row in whole if row.user == "new" or row.item in UNTRAINED)
    assert whole[0].because.keys() <= learnt_by("u1") != set()


def test_a_user_who_rejected_an_item_is_not_among_its_best():
    best = serve(run := saved("dot")).best_users("i1", 3).users
    pair = torch.stack([DATA.users.positions(best[:1]), DATA.items.positions(["i1"])])
    picky = serve(replace(run, dataset=replace(DATA, rejected=pair)))
    assert picky.best_users("i1", 2).users == best[1:]
