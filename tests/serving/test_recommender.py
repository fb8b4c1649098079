"""What serving promises, for every model in conf/model."""

import functools
from dataclasses import replace

import duckdb
import numpy as np
import pytest
import torch

from experiments.composing import job, train, trained_models
from tests.helpers import clusters, id_pairs, one_in
from torchrec_gnn import InputError, Recommender, fit
from torchrec_gnn.data import Dataset
from torchrec_gnn.histories import rows_of
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import MF
from torchrec_gnn.scores import Score
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.training import SavedRun


def with_strangers(data):
    """Adds two items and a user that only the test has. Item iN is of the group N % 4."""
    train = id_pairs(data, "train_and_valid")
    test = id_pairs(data, "test") | {("u0", "i100"), ("u1", "i101")}
    test |= {("late", item) for item in ("i2", "i6", "i10")}
    return Dataset.from_ids(
        "strangers", *(list(zip(*sorted(p), strict=True)) for p in (train, test))
    )


DATA = with_strangers(clusters())
OWNED = {u: {i for v, i in id_pairs(DATA, "all_pairs") if v == u} for u in DATA.users.ids}
UNTRAINED = {"i100", "i101"}


class Distance(Score):
    def forward(self, users, items):
        return -(users - items).square().sum(-1)


def serve(run):
    return Recommender(Learnt.of(run))


@functools.cache
def saved(name):
    if name == "learnt score":
        model, loss = MF(DATA.num_users, DATA.num_items, 16), BPR(score=Distance())
        fit(model, DATA, loss, train={"epochs": 20, "lr": 0.02})
    else:
        model, loss, _ = train(job(*f"model={name} train.epochs=30 device=cpu".split()), DATA)
    return SavedRun(model.eval(), loss, DATA, {"protocol": "validation"})


@pytest.fixture(params=one_in(4, ["simplex model.bias=true", *trained_models(), "learnt score"]))
def run(request):
    return saved(request.param)


@pytest.fixture
def recommender(run):
    return serve(run)


@torch.no_grad()
def scores_of(run, user):
    """By item id, from the model alone."""
    if not run.model.ranks_by_vectors:
        history = rows_of((graph := run.graph()).to_users, DATA.users.positions([user]))
        return dict(zip(DATA.items.ids, run.model.scorer(graph)(history)[0].tolist(), strict=True))
    vectors, score = run.embed(), run.loss.ranking_score
    own = score.prepare(vectors["user"][DATA.users.ids.index(user)])
    scores = score.pairs(own, score.prepare(vectors["item"])) + vectors.get("item_bias", 0)
    return dict(zip(DATA.items.ids, scores.tolist(), strict=True))


def group(item):
    return int(item[1:]) % 4


def test_lists_hold_every_other_item_with_the_untrained_last(run, recommender):
    everyone = recommender.recommend(recommender.users, k=1000).to_pandas()
    for user, rows in everyone.groupby("user"):
        assert sorted(rows["item"]) == sorted(set(DATA.items.ids) - OWNED[user])
        assert set(rows["item"][-len(UNTRAINED - OWNED[user]) :]) <= UNTRAINED
        assert list(rows["rank"]) == list(range(1, len(rows) + 1))
        assert rows["score"].is_monotonic_decreasing
    scores, alone = scores_of(run, "u5"), recommender.recommend("u5", k=5)
    best = sorted(scores.keys() - OWNED["u5"] - UNTRAINED, key=scores.get, reverse=True)[:5]
    assert [row.item for row in alone[:2]] == best[:2]
    assert alone.items == best == list(everyone[everyone["user"] == "u5"]["item"][:5])
    assert alone.scores.tolist() == pytest.approx([scores[item] for item in best], abs=1e-4)


def test_newcomers_get_their_own_group(recommender):
    found = recommender.recommend(history=["i1", "i5", "i9", "i5"], k=8)
    assert ({group(item) for item in found.items[:6]}, set(found.users)) == ({1}, {""})
    assert not {"i1", "i5", "i9"} & set(found.items)
    both = recommender.recommend(history={"a": ["i1", "i5", "i9"], "b": ["i100"]}, k=8)
    assert both.items[:8] == found.items
    assert {group(item) for item in both.items[8:12]} == {0}  # by way of i100's one user
    assert {group(item) for item in recommender.recommend("late", k=5).items} == {2}
    assert len(recommender.recommend(history=[])) == 10


def test_similar_items(run, recommender):
    found = recommender.similar_items(["i3", "i101"], k=1000)
    items, size = run.embed()["item"][:, : -run.model.own_columns or None], DATA.num_items - 1
    cosines = torch.cosine_similarity(items[DATA.items.ids.index("i3")], items).tolist()
    assert found[0].score == pytest.approx(cosines[DATA.items.ids.index(found[0].item)], abs=1e-5)
    assert set(found.items[:size]) == set(DATA.items.ids) - {"i3"}
    assert set(found.items[size - 2 : size]) == UNTRAINED
    assert [group(found[row].item) for row in (0, 1, size, size + 1)] == [3, 3, 1, 1]


def test_candidates_and_exclusions_only_filter(recommender):
    whole = recommender.recommend("u5", k=1000).items
    candidates = [*whole[3::7], *OWNED["u5"], "i100"]
    for users in "u5", ["u5", "u6"]:
        found = recommender.recommend(users, 1000, candidates=candidates, exclude=whole[3])
        assert [row.item for row in found if row.user == "u5"] == [
            item for item in whole if item in candidates and item != whole[3]
        ]
    assert recommender.recommend("u5", exclude=whole[:2]).items == whole[2:12]
    assert list(recommender.recommend("u5", candidates=[])) == list(recommender.recommend([])) == []


def test_reranking_orders_one_runs_pool_by_another(run, recommender):
    finder = serve(saved("lightgcn"))
    pool, scores = finder.recommend("u5", k=12).items, scores_of(run, "u5")
    found = finder.recommend(["u5", "u7"], k=4, rerank=recommender, pool=12)
    assert found.items[:4] == sorted(pool, key=scores.get, reverse=True)[:4]
    everything = finder.recommend(history="i1", k=1000, rerank=recommender)
    assert everything.items[:9] == recommender.recommend(history="i1", k=9).items
    assert len(everything) == DATA.num_items - 1


def test_reranking_by_a_run_on_other_data():
    other = Dataset.from_ids("other", (["u5", "x", "x"], ["i9", "i13", "i17"]), (["u5"], ["i21"]))
    run = SavedRun(MF(2, 4, 2), BPR(), other, {"protocol": "paper"})
    run.model.user_embedding.weight.data.fill_(1)
    run.model.item_embedding.weight.data = torch.tensor([[9.0, 9], [1, 1], [2, 2], [9, 9]])
    finder, ranker = serve(saved("mf")), serve(run)
    pool = finder.recommend("u5", k=1000).items
    first = [item for item in ("i17", "i13") if item in pool]
    rest = [item for item in pool if item not in other.items.ids]
    assert first
    assert finder.recommend("u5", k=1000, rerank=ranker).items == first + rest
    with pytest.raises(InputError, match=r"re-ranks: .*no user 'u6'"):
        finder.recommend("u6", rerank=ranker)
    with pytest.raises(InputError, match=r"re-ranks: .*no item 'i1'"):
        finder.recommend(history="i1", rerank=ranker)


def test_exported_vectors_give_the_same_lists(run, tmp_path):
    recommender = Recommender(Learnt.of(run)._replace(scorer=None))  # less the hybrid's filter
    if isinstance(run.loss.ranking_score, Distance):
        with pytest.raises(InputError, match="ranks by Distance"):
            recommender.export(tmp_path)
        return
    recommender.export(tmp_path)
    users, items, user_ids, item_ids = (
        np.load(tmp_path / f"{name}.npy") for name in ("users", "items", "user_ids", "item_ids")
    )
    seen = set(duckdb.read_parquet(str(tmp_path / "seen.parquet")).fetchall())
    for user, vector in zip(user_ids, users, strict=True):
        scores = dict(zip(item_ids, items @ vector, strict=True))
        unseen = sorted((s for item, s in scores.items() if (user, item) not in seen), reverse=True)
        found = recommender.recommend(user, k=1000)
        assert [scores[item] for item in found.items] == pytest.approx(unseen, abs=1e-4)
    table = duckdb.read_parquet(str(tmp_path / "items.parquet")).fetchall()
    assert table == [
        (i, i not in UNTRAINED, v) for i, v in zip(item_ids, items.tolist(), strict=True)
    ]
    with pytest.raises(InputError, match="exists"):
        recommender.export(tmp_path)


def test_an_item_rated_low_is_not_recommended():
    run = saved("mf")
    best = serve(run).recommend("u5", k=3).items
    pair = torch.stack([DATA.users.positions(["u5"]), DATA.items.positions(best[:1])])
    picky = serve(replace(run, dataset=replace(DATA, rejected=pair)))
    assert picky.recommend("u5", k=2).items == best[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user": "nobody"}, "no user 'nobody'; its ids look like 'u0'. Serve a new user"),
        ({"user": ["u1", "U2"]}, "no user 'U2'; it has 'u2'"),
        ({"user": 1.5}, "type float"),
        ({"history": ["i1", "gone"]}, "no item 'gone'"),
        ({"user": "u1", "exclude": [7]}, "no item '7'"),
        ({"user": "u1", "k": 0}, "k=0"),
        ({"user": "u1", "pool": 5}, "without rerank"),
        ({}, "user, history or both"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(InputError, match=message):
        serve(saved("mf")).recommend(**options)


def test_unknown_items_can_be_skipped():
    recommender = serve(saved("mf"))
    found = recommender.recommend(history=["gone", "i1"], exclude="lost", skip_unknown=True)
    assert found.items == recommender.recommend(history="i1").items
