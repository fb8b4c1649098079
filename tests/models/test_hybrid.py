"""Our own recipe: its formulas in dense float64, what it chooses, and how it is served."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from experiments.composing import job, train
from tests.helpers import hetero, id_pairs, joint, masks, normalized, pattern_of
from torchrec_gnn import InputError, Recommender, fit, load_run
from torchrec_gnn.batch import Pair
from torchrec_gnn.data import Dataset, demo_dataset
from torchrec_gnn.filtering import ORDER, Shape
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import rows_of
from torchrec_gnn.models import ChebyCF, CosineGCN, Hybrid, LightGCN, hybrid
from torchrec_gnn.models.candidates import Candidates, softmax_regression
from torchrec_gnn.models.filter_shape import best_shape, shapes_of

DATA = demo_dataset()
SHORT = {"epochs": 5}


def small(data=DATA, **options):
    return Hybrid(data.num_users, data.num_items, 32, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hybrid")
    return folder, fit(small(), DATA, train=SHORT, protocol="refit", folder=folder).metrics


def smoothed(model, matrix, layers):
    """The users' and the items' unit vectors."""
    both = torch.block_diag(matrix, matrix.T).roll(len(matrix), 1)
    powers = sum(normalized(both).matrix_power(k) for k in range(1, layers + 1))
    return F.normalize(powers @ torch.cat(model.tables).double()).split(list(matrix.shape))


@given(masks(), st.integers(1, 3), st.sampled_from([-0.1, 0.0, 0.3]))
def test_the_encoder_scores_by_cosine_and_degree(mask, layers, popularity):
    model = CosineGCN(*mask.shape, 5, layers).eval()
    model.prior.copy_(torch.tensor([popularity, -0.2]))
    model.log_crowding.normal_()
    vectors, (users, items) = model(hetero(mask)), smoothed(model, mask.double(), layers)
    expected = (
        users @ items.T + popularity * mask.sum(0).clamp(min=1).log() - 0.2 * model.log_crowding
    )
    assert vectors["user"].size(1) == 5
    torch.testing.assert_close(vectors["user"] @ vectors["item"].T, expected.float())


def test_crowding_is_the_attention_that_an_item_draws_apart_from_its_degree():
    mask = torch.rand(12, 9) < 0.4
    mask[0] = mask[:, 0] = False
    model = CosineGCN(12, 9, 4).eval()
    model.finish(Graph.of(hetero(mask)))
    (users, items), popularity = smoothed(model, mask.double(), 2), mask.sum(0)[1:] ** 0.6
    shares = (8 * users @ items[1:].T + popularity.log()).softmax(1)
    expected = (mask.sum(1).double() @ shares / popularity).log().float()
    torch.testing.assert_close(model.log_crowding[1:].diff(), expected.diff())
    assert model.log_crowding[0] == model.log_crowding.max()


def test_the_start_is_the_leading_singular_vectors():
    mask = torch.rand(40, 30) < 0.3
    model = CosineGCN(40, 30, 5, init=1e-9, spectral_init=0.5)
    model.start_from(Graph.of(hetero(mask)))
    left, values, right = torch.linalg.svd(normalized(joint(mask))[:40, 40:])
    expected = F.normalize(torch.cat([left[:, :4] * values[:4], right[:4].T])) * 0.5 * 4**0.5
    tables = torch.cat(model.tables).double()  # each vector's sign is arbitrary
    torch.testing.assert_close(tables @ tables.T, expected @ expected.T, atol=1e-3, rtol=0)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_hybrid_adds_the_filter_scaled_by_its_best_new_item(is_weighted):
    mask = torch.rand(30, 20) < 0.25
    mask[0] = mask[1] = mask[:, :2] = False
    mask[1, 1] = True  # a history that leads nowhere, beside an empty one and an unused item
    data, matrix = hetero(mask), mask.double()
    if is_weighted:
        matrix *= 0.5 + 3 * torch.rand(mask.shape)
        for store in data.edge_stores:
            store.edge_weight = matrix[mask].float()
    graph, model, chebycf = (
        Graph.of(data),
        Hybrid(30, 20, 8).eval(),
        ChebyCF(20, 5, 0.6, ORDER, 3, 0.2),
    )
    for part in model, chebycf:
        part.start_from(graph)
    model.shape.copy_(torch.tensor(Shape(degree_power=0.2, flatness=3, rank=5, ideal_weight=0.6)))
    model.mix.copy_(torch.tensor([0.5, -1, 6, 1.5]))
    model.log_crowding.normal_()

    histories, (users, items) = (
        rows_of(graph.to_users, torch.arange(30)),
        smoothed(model, matrix, 2),
    )
    filtered = chebycf.scores(graph, histories).masked_fill(mask, 0)
    filtered[2:] /= filtered[2:].amax(1, keepdim=True)
    expected = 0.5 * mask.sum(0).clamp(min=1).log() + 6 * users @ items.T + 1.5 * filtered
    expected -= model.log_crowding
    torch.testing.assert_close(model.scorer(graph)(histories), expected.float(), atol=0.02, rtol=0)


def test_each_shape_is_tried_as_the_filter_that_it_names():
    graph, model = Graph.of(DATA.graph()), Hybrid(DATA.num_users, DATA.num_items, 24).eval()
    model.start_from(graph)
    held_out = Graph.of(DATA.graph(DATA.valid[:, DATA.valid[0] < 100])).interactions
    candidates = Candidates(graph, Pair(**model(graph)), held_out)
    histories, tried = (
        rows_of(graph.to_users, candidates.users),
        dict(shapes_of(0.4, graph, model.basis, candidates)),
    )
    assert {shape.rank for shape in tried} == {0, 16, 24}

    def by_chebycf(shape):
        other = ChebyCF(
            600, shape.rank, shape.ideal_weight, ORDER, shape.flatness, shape.degree_power
        )
        other.basis = model.basis[:, : shape.rank]
        return other.scores(graph, histories).gather(1, candidates.items)

    for shape, scores in tried.items():
        torch.testing.assert_close(scores, by_chebycf(shape), atol=1e-4, rtol=1e-3)
    quality = candidates.quality(by_chebycf(best_shape(graph, model.basis, candidates)))
    assert quality >= max(map(candidates.quality, tried.values())) - 1e-4


def test_candidates_are_judged_by_discounted_recall_and_lean_to_popularity(monkeypatch):
    monkeypatch.setattr("torchrec_gnn.models.cosinegcn.MIN_USERS_TO_TUNE", 2)
    seen = torch.tensor([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]], dtype=torch.bool)
    held = torch.tensor([[0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]], dtype=torch.bool)
    vectors = Pair(torch.ones(3, 1), -torch.arange(4.0).unsqueeze(1))
    candidates = Candidates(Graph.of(hetero(seen)), vectors, pattern_of(held))
    # The first user's lists 3, 2, 1 and the second's 3, 2.
    expected = (1 / 2 + 1 / 2 / 2) + 1 / np.log2(3)
    assert candidates.quality(candidates.items.float()) == pytest.approx(expected)
    plain, leaning = (
        CosineGCN(3, 4, drift=d).weigh(candidates, candidates.shares) for d in (0, 0.25)
    )
    torch.testing.assert_close(leaning, 0.75 * plain + torch.tensor([0.25, 0, 0]))
    assert CosineGCN(3, 4).weigh(candidates, -candidates.shares) is None
    both = CosineGCN(3, 4, drift=0).weigh(candidates, -candidates.shares, candidates.shares)
    torch.testing.assert_close(both, torch.cat([plain[:2], torch.zeros(1), plain[2:]]))


def test_the_regression_finds_the_weights_that_made_the_shares():
    features = torch.randn(500, 12, 4) * torch.tensor([1, 100, 0.01, 0])
    features[..., 2] += features[..., 0] / 50
    weights, is_offered = torch.tensor([1.5, -0.01, 40, 0]), torch.rand(500, 12) < 0.8
    shares = (features @ weights).masked_fill(~is_offered, -torch.inf).softmax(1)
    features[~is_offered] = 1e3
    found = softmax_regression(features, shares, is_offered)
    torch.testing.assert_close(found.float(), weights, rtol=0.02, atol=1e-6)
    assert not softmax_regression(features, 0 * shares, is_offered).any()


def test_the_filter_adds_to_the_vectors_and_a_reload_repeats_the_test(run):
    folder, metrics = run
    assert metrics["test/recall@20"] > metrics["vectors/recall@20"]
    assert metrics["model/parameters"] == (1000 + 600) * 31
    again = load_run(folder).evaluate()
    assert {key: metrics[key] for key in again if "time" not in key} == {
        key: value for key, value in again.items() if "time" not in key
    }


def test_the_choices_come_from_the_hold_out_and_survive_the_refit(run):
    refitted, model = load_run(run[0]).model, small()
    metrics = fit(model, replace(DATA, test=DATA.test[:, ::7]), train=SHORT).metrics
    assert model.mix.any()
    assert torch.equal(refitted.mix, model.mix)
    assert refitted.prior[1] == model.prior[1] != 0
    assert refitted.log_crowding.any()
    assert torch.equal(refitted.shape, model.shape)
    assert metrics["val/recall@20"] == run[1]["val/recall@20"]
    assert not torch.equal(refitted.basis, model.basis)


@given(masks(), st.sampled_from(["validation", "refit", "final"]))
def test_any_log_that_can_be_split_gives_finite_scores(mask, protocol):
    mask = F.pad(mask, (0, 10, 0, 1))
    mask[-1, -10:] = True
    data = Dataset.from_log("tiny", mask.nonzero().T.numpy())
    fit(model := small(data), data, train={"epochs": 1}, protocol=protocol)
    assert all(buffer.isfinite().all() for buffer in model.buffers())
    assert all(part.isfinite().all() for part in model(data.graph()).values())


def test_a_hold_out_that_is_too_small_or_disagrees_leaves_the_model_untuned(monkeypatch):
    fit(model := small(), replace(DATA, valid=DATA.valid[:, :90]), train=SHORT)
    assert (model.prior.tolist(), model.mix.any()) == (pytest.approx([0.1, 0]), False)
    monkeypatch.setattr(Hybrid, "tune", lambda *_: {"mix": torch.tensor([0, 0, -1.0, 0])})
    metrics = fit(model, DATA, train=SHORT, protocol="refit").metrics
    assert metrics["test/recall@20"] > 2 * metrics["popularity/recall@20"]


def test_a_warm_start_takes_another_models_tables_of_the_same_width(run):
    settings = {"epochs": 0, "init_from": run[0]}
    fit(model := LightGCN(1000, 600, 32), DATA, train=settings, protocol="paper")
    assert torch.equal(model.tables.item[:, :31], load_run(run[0]).model.tables.item)
    with pytest.raises(InputError, match=r"has model\.embedding_dim=32, and this one 256"):
        fit(Hybrid(1000, 600), DATA, train=settings, protocol="paper")


def test_a_history_gets_what_its_user_would(run):
    recommender, user = Recommender.load(run[0]), DATA.users.ids[3]
    own = {
        name: [i for u, i in id_pairs(DATA, name) if u == user]
        for name in ("test", "train_and_valid")
    }
    known = recommender.recommend(user, 20)
    new = recommender.recommend(history=own["train_and_valid"], k=20, exclude=own["test"])
    model, graph = (saved := load_run(run[0])).model, saved.graph()
    scores = model.scorer(graph)(rows_of(graph.to_users, torch.tensor([3])))[0]
    assert list(known.scores) == pytest.approx(scores[DATA.items.positions(known.items)], abs=1e-4)
    assert list(new.items) == list(known.items)
    assert list(new.scores) == pytest.approx(list(known.scores), abs=1e-4)


def test_export_writes_the_encoders_vectors_and_says_what_they_reach(run, command):
    exported = command("export", run[0], "--output", "vectors")
    users, items = (np.load(exported.folder / f"vectors/{side}.npy") for side in ("users", "items"))
    scores = torch.from_numpy(users @ items.T)
    scores[tuple(DATA.train_and_valid)] = -torch.inf
    wanted = torch.zeros_like(scores).index_put_(tuple(DATA.test), torch.tensor(1.0))
    recall = (wanted.gather(1, scores.topk(20).indices).sum(1) / wanted.sum(1)).nanmean()
    assert f"Recall@20 of {recall:.4f}" in exported.err
    assert f"with the filter {run[1]['test/recall@20']:.4f}" in exported.err

    similar = Recommender.load(run[0]).similar_items(DATA.items.ids[0], 5)
    saved, matrix = load_run(run[0]), torch.zeros(1000, 600, dtype=torch.float64)
    matrix[tuple(DATA.train_and_valid)] = 1
    cosines = smoothed(saved.model, matrix, 2)[1].detach()
    assert list(similar.scores) == pytest.approx(
        (cosines[1:] @ cosines[0]).topk(5).values, abs=1e-5
    )


def test_a_warm_start_fits_its_own_filter(run):
    def renamed(split):
        users, items = zip(*id_pairs(DATA, split), strict=True)
        return users, ["~" if item == DATA.items.ids[0] else item for item in items]

    data = Dataset.from_ids("moved", *map(renamed, ("train_and_valid", "test")))
    fit(cold := small(data), data, train={"epochs": 0}, protocol="paper")
    fit(warm := small(data), data, train={"epochs": 0, "init_from": run[0]}, protocol="paper")
    assert torch.equal(warm.basis, cold.basis)
    assert not torch.equal(warm.tables.user, cold.tables.user)


@pytest.mark.parametrize(("gigabytes", "width"), [(1, 256), (0.03, 128), (0.01, 64), (0.001, 32)])
def test_the_width_fits_the_device_and_is_then_fixed(gigabytes, width, monkeypatch):
    monkeypatch.setattr(hybrid, "total_memory", lambda _: gigabytes * 1e9)
    model = Hybrid(1000, 600)
    assert model.tables.user.size(1) + 1 == model.basis.size(1) == width
    assert model.describe()["embedding_dim"] == width


@pytest.mark.parametrize(("use_filter", "is_used"), [("auto", False), (True, True), (False, False)])
def test_a_graph_too_large_to_filter_ranks_by_vectors(use_filter, is_used, monkeypatch, tmp_path):
    monkeypatch.setitem(hybrid.MAX_FILTER_WORK, "cpu", 1e6)
    fit(small(use_filter=use_filter), DATA, train=SHORT, folder=tmp_path, device="cpu")
    assert load_run(tmp_path).model.mix.any() == is_used
    assert ("mixture" in torch.load(tmp_path / "model.pt")["served"]) == is_used


def test_python_and_the_command_have_the_same_recipe(tmp_path):
    config = job("model.embedding_dim=8", "train.epochs=1")
    train(config, DATA, folder=tmp_path / "command")
    fit(
        Hybrid(DATA.num_users, DATA.num_items, 8),
        DATA,
        train={"epochs": 1},
        folder=tmp_path / "fit",
    )
    ours, theirs = load_run(tmp_path / "fit"), load_run(tmp_path / "command")
    assert ours.recipe["train"] == theirs.recipe["train"]
    torch.testing.assert_close(ours.model.state_dict(), theirs.model.state_dict(), atol=0, rtol=0)
