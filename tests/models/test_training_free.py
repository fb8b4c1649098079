"""The models without vectors: their formulas in dense float64, and what each promises a user."""

import math
from unittest import mock

import pytest
import torch
from hypothesis import given
from torch_geometric.nn import MessagePassing

from experiments.composing import job, options_of, train, trained_models
from experiments.grid import planted_clusters
from tests.helpers import hetero, masks, normalized
from tests.serving.test_recommender import DATA, OWNED, UNTRAINED, group
from torchrec_gnn import InputError, Recommender, load_run
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.data.protocol import plan
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import rows_of
from torchrec_gnn.models import BSPM, EASE, GFCF, ChebyCF, ItemKNN, Popularity
from torchrec_gnn.ops import spectrum

NAMES = sorted(set(options_of("model")) - set(trained_models()))
RANK = 4


def scores_of(model, matrix):
    data = hetero(matrix > 0)
    if matrix.max() > 1:
        data["user", "rates", "item"].edge_weight = matrix[matrix > 0].float()
    model.check(graph := Graph.of(data))
    model.start_from(graph)
    return model.scores(graph, rows_of(graph.to_users, torch.arange(len(matrix)))).double()


def assert_close(got, expected):
    torch.testing.assert_close(got, expected, atol=2e-4, rtol=1e-3)


@pytest.fixture(params=["binary", "weighted"])
def r(request, monkeypatch):
    monkeypatch.setattr(spectrum, "COLUMNS", 7)
    matrix = (torch.rand(30, 20) < 0.25).double()
    matrix[0] = matrix[:, 0] = 0
    return matrix * torch.randint(1, 4, matrix.shape) if request.param == "weighted" else matrix


def parts(r, power=0.5):
    """P, V Vᵀ, and the item degrees to −power and to power."""
    step, degree = normalized(r), r.sum(0)
    v = torch.linalg.svd(step).Vh[:RANK].T
    down, up = (torch.diag(torch.where(degree > 0, degree**p, 0)) for p in (-power, power))
    return step.T @ step, v @ v.T, down, up


def test_gfcf(r):
    p, low, down, up = parts(r)
    assert_close(scores_of(GFCF(20, RANK, 0.3), r), r @ p + 0.3 * r @ down @ low @ up)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("merge", ["early", "late"])
@pytest.mark.parametrize("solver", ["euler", "rk4"])
def test_bspm(r, solver, merge, residual):
    p, low, down, up = parts(r)
    ideal, h = 0.2 * r @ down @ low @ up, 1.1
    x = r @ p + ideal * (merge == "early")
    for _ in range(2):
        k1 = -x @ p
        k2 = -(x + h / 2 * k1) @ p
        k3 = -(x + h / 2 * k2) @ p
        k4 = -(x + h * k3) @ p
        x = x + h * (k1 if solver == "euler" else (k1 + 2 * k2 + 2 * k3 + k4) / 6)
    expected = ((r @ p + x) / 2 if residual else x) + ideal * (merge == "late")
    assert_close(scores_of(BSPM(20, RANK, 0.2, 2.2, 2, solver, merge, residual), r), expected)


def test_chebycf(r):
    p, low, down, up = parts(r, 0.4)
    values, vectors = torch.linalg.eigh(torch.eye(20) - 2 * p)
    response = 0
    for k in range(9):
        weight = 0
        for j in range(9):
            x = round(math.cos((8 - j) * math.pi / 8), 3)
            y = round((1 - math.copysign(abs(x) ** 1.5, x)) / 2, 3)
            weight += 2 / 9 * y * math.cos(k * (8.5 - j) * math.pi / 9)
        response = response + weight / (1 if k else 2) * (k * values.clamp(-1, 1).acos()).cos()
    expected = r @ down @ (vectors * response @ vectors.T + 0.2 * low) @ up
    assert_close(scores_of(ChebyCF(20, RANK), r), expected)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(r):
    expected = torch.zeros_like(r)
    for item in range(20):
        others = r.index_fill(1, torch.tensor(item), 0)
        fitted = torch.linalg.solve(others.T @ others + 3 * torch.eye(20), others.T @ r[:, item])
        expected[:, item] = others @ fitted
    assert_close(scores_of(EASE(20, 3), r), expected)


def test_ease_is_refused_where_it_will_not_fit(tmp_path):
    train(job("model=ease"), DATA, folder=tmp_path)
    with mock.patch("torchrec_gnn.models.ease.usable_memory", return_value=1000):
        assert len(Recommender.load(tmp_path).recommend("u0")) == 10
    with mock.patch("torchrec_gnn.models.ease.usable_memory", return_value=16e9):
        EASE(40_981).check(Graph.of(hetero(torch.ones(1, 40_981))))
        with pytest.raises(InputError, match=r"73\.8 GB for 91,599 items, and there are 16\.0"):
            EASE(91_599).check(Graph.of(hetero(torch.ones(1, 91_599))))


@pytest.mark.parametrize("similarity", ["cosine", "pearson"])
@given(mask=masks(12, 9))
def test_itemknn(mask, similarity):
    r, size = mask.double(), mask.size(1)
    means = r.mean(0)
    columns = torch.nn.functional.normalize(r - means * (similarity == "pearson"), dim=0)
    alike = (columns.T @ columns).fill_diagonal_(0)
    alike = alike * (alike > 1e-9)
    weights = alike / alike.sum(1, keepdim=True).clamp(min=1e-30)
    assert_close(scores_of(ItemKNN(size, 99, similarity, True), r), means + (r - means) @ weights.T)
    assert_close(scores_of(ItemKNN(size, 99, similarity), r), r @ weights.T)
    model = ItemKNN(size, 2, similarity)
    scores_of(model, r)
    best = alike.topk(min(2, size - 1)).values
    assert_close(model.weight.double(), best / best.sum(1, keepdim=True).clamp(min=1e-30))
    assert_close(alike.gather(1, model.neighbors.long()) * (model.weight > 0), best)


def test_popularity_uses_weights_and_itemknn_refuses_them():
    r = torch.tensor([[3.0, 0, 1], [0, 0, 1]])
    assert scores_of(Popularity(3), r).tolist() == [[3, 0, 2]] * 2
    with pytest.raises(InputError, match="cannot use weights"):
        scores_of(ItemKNN(3), r)


@pytest.mark.parametrize("name", NAMES)
def test_finds_planted_clusters(name):
    model, _, metrics = train(job(f"model={name}"), planted_clusters())
    assert isinstance(model, MessagePassing)
    if name == "popularity":
        assert metrics["test/ndcg@20"] == pytest.approx(metrics["popularity/ndcg@20"])
    else:
        assert metrics["test/recall@20"] > 0.7


@pytest.mark.parametrize("protocol", ["validation", "refit", "final", "paper"])
def test_each_protocol_fits_and_tests_on_its_own_pairs(tmp_path, protocol):
    def recall(learnt, masked, wanted):
        r, seen, relevant = (torch.zeros(DATA.num_users, DATA.num_items) for _ in range(3))
        r[tuple(learnt)] = seen[tuple(masked)] = relevant[tuple(wanted)] = 1
        scores = scores_of(EASE(DATA.num_items), r).masked_fill(seen > 0, -torch.inf)
        lists = scores.argsort(descending=True, stable=True)[:, :10]
        return float((relevant.gather(1, lists).sum(1) / relevant.sum(1)).nanmean())

    pairs = plan(DATA, protocol)
    model, _, metrics = train(job("model=ease", f"protocol={protocol}"), DATA, folder=tmp_path)
    tested = pairs.train if protocol == "final" else pairs.final_train
    assert metrics["test/recall@10"] == pytest.approx(
        recall(tested, pairs.masked_at_test, pairs.test)
    )
    assert metrics["val/recall@10"] == pytest.approx(
        recall(pairs.train, pairs.train, pairs.choose_on)
    )
    (last := EASE(DATA.num_items)).start_from(Graph.of(DATA.graph(pairs.final_train)))
    for fitted in model, load_run(tmp_path).model:
        torch.testing.assert_close(fitted.weight, last.weight)


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_run_evaluates_and_serves(name, tmp_path, monkeypatch):
    model, _, metrics = train(job(f"model={name}", "device=cpu"), DATA, folder=tmp_path)
    monkeypatch.setattr("torchrec_gnn.histories.MAX_BLOCK_SCORES", 16 * DATA.num_items)
    assert load_run(tmp_path).evaluate()["test/recall@50"] == pytest.approx(
        metrics["test/recall@50"], abs=0.01
    )
    recommender, graph = Recommender.load(tmp_path), Graph.of(DATA.graph())
    for user, rows in recommender.recommend(recommender.users, k=1000).to_pandas().groupby("user"):
        assert sorted(rows["item"]) == sorted(set(DATA.items.ids) - OWNED[user])
        assert set(rows["item"][-len(UNTRAINED - OWNED[user]) :]) <= UNTRAINED
    own = rows_of(graph.to_users, DATA.users.positions(["u5"]))
    scores = dict(zip(DATA.items.ids, model.scores(graph, own)[0].tolist(), strict=True))
    found = recommender.recommend("u5", k=5)
    best = sorted((scores[item] for item in scores.keys() - OWNED["u5"] - UNTRAINED), reverse=True)
    assert found.scores.tolist() == pytest.approx(best[:5], abs=1e-6)
    assert recommender.recommend(
        "u5", candidates=found.items[1:], exclude=found.items[2]
    ).items == [found.items[n] for n in (1, 3, 4)]
    assert recommender.recommend("u5", k=5, rerank=recommender, pool=9).items == found.items
    assert recommender.similar_items("i3").items == recommender.recommend(history="i3").items
    assert recommender.recommend(history=[], k=1).items == [
        DATA.items.ids[graph.item_degree.argmax()]
    ]
    if name != "popularity":
        asked = {1: {"history": ["i1", "i5", "i9"]}, 0: {"history": "i100"}, 2: {"user": "late"}}
        for expected, query in asked.items():
            assert set(map(group, recommender.recommend(k=4, **query).items)) == {expected}
    with pytest.raises(InputError, match="has no vectors to export"):
        recommender.export(tmp_path / "vectors")
    assert not (tmp_path / "vectors").exists()


@pytest.mark.parametrize(
    ("option", "message"),
    [("train.init_from=x", "data alone"), ("eval.item_to_item=true", "no vectors")],
)
def test_what_needs_vectors_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        train(job("model=gfcf", option), DATA)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"popularity"}))
def test_the_defaults_suit_the_demo(name, tmp_path):
    metrics = train(job(f"model={name}"), demo_dataset(), folder=tmp_path)[2]
    assert metrics["val/recall@20"] > 0.33  # LightGCN's after ten epochs; popularity gets 0.13
    recommender = Recommender.load(tmp_path)
    rows = recommender.similar_items(recommender.items, k=5)
    assert sum(row.user.split("/")[0] == row.item.split("/")[0] for row in rows) > 0.6 * len(rows)


@pytest.mark.parametrize("earlier", ["model=mf train.epochs=1", "model=ease protocol=paper"])
def test_resuming_never_replaces_another_run(tmp_path, earlier):
    train(job(*earlier.split()), DATA, folder=tmp_path)
    before = (tmp_path / "model.pt").read_bytes()
    with pytest.raises(InputError, match="cannot resume"):
        train(job("model=ease", f"train.resume={tmp_path}"), DATA, folder=tmp_path)
    assert (tmp_path / "model.pt").read_bytes() == before


def test_they_join_a_sweep_and_its_report(command):
    options = "train", "-m", "model=itemknn,mf", "train.epochs=1", "hydra.sweep.dir=s"
    assert "no epoch was trained" in command(*options).out
    assert command(*options).err.count("Skipping") == 2
    assert "1  itemknn" in command("report", "s").out
