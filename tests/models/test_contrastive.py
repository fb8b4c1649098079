"""LightGCN++, SGL, SimGCL and XSimGCL, against dense float64 formulas."""

import pytest
import torch
from hypothesis import given

from tests.helpers import assert_same_with_gradients, hetero, joint, masks, normalized
from tests.nn.formulas import unit
from torchrec_gnn import InputError
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import BPR, Contrast
from torchrec_gnn.models import SGL, LightGCN, LightGCNpp, SimGCL, XSimGCL, lightgcn

USERS, ITEMS = 6, 10
BATCH = Batch(torch.tensor([0, 4, 0, 2]), torch.tensor([[1, 2], [3, 4], [5, 6], [3, 8]]))
NODES = BATCH.users, BATCH.positives + USERS


@pytest.fixture
def mask():
    return torch.rand(USERS, ITEMS) < 0.5


def layers_of(model, steps, alter=lambda x: x):
    layers = [torch.cat(model.tables)]
    for step in steps:
        layers.append(alter(step @ layers[-1]))
    return layers


def nce(first, second, against, temperature=0.3):
    total = 0
    for nodes, side in zip(NODES, (range(USERS), range(USERS, USERS + ITEMS)), strict=True):
        rows = nodes.tolist() if against == "all" else sorted(set(nodes.tolist()))
        rivals = list(side) if against == "all" else rows
        for node in rows:
            exps = (unit(second) @ unit(first)[node] / temperature).exp()
            total = total - (exps[node] / exps[rivals].sum()).log() / len(rows)
    return total


def contrast_of(model, graph, against):
    return BPR(contrast=Contrast(0.7, 0.3, against))(model(graph, BATCH))["contrast"] / 0.7


@given(masks())
def test_lightgcnpp(mask):
    model, adjacency = LightGCNpp(*mask.shape, 3, 2, 0.6, -0.1, 0.2).double(), joint(mask)
    degree = adjacency.sum(1).clamp(min=1)
    step, tables = degree[:, None] ** -0.6 * adjacency * degree**0.1, torch.cat(model.tables)
    first = step @ unit(tables)
    expected = 0.2 * tables + 0.8 * (first + step @ unit(first)) / 2
    assert_same_with_gradients(torch.cat([*model(hetero(mask)).values()]), expected, model.tables)


@pytest.mark.parametrize("kind", [SimGCL, XSimGCL])
def test_recommendations_have_no_noise_and_no_layer_0(mask, kind):
    model = kind(USERS, ITEMS, 3, num_layers=2).double().train()
    _, first, second = layers_of(model, [normalized(joint(mask))] * 2)
    torch.testing.assert_close(torch.cat([*model(hetero(mask)).values()]), (first + second) / 2)


@pytest.fixture
def fixed_noise(monkeypatch):
    monkeypatch.setattr(lightgcn, "perturb", lambda x, length: x + length * x.sign())
    return lambda x: x + 0.25 * x.sign()


@pytest.mark.parametrize("against", ["batch", "all"])
def test_simgcl_scores_a_clean_pass_and_contrasts_two_noisy_ones(mask, fixed_noise, against):
    model, steps = SimGCL(USERS, ITEMS, 3, 2, 0.25).double(), [normalized(joint(mask))] * 2
    clean, noisy = (sum(layers_of(model, steps, *alter)[1:]) / 2 for alter in ([], [fixed_noise]))
    torch.testing.assert_close(model(hetero(mask), BATCH).final.user, clean[BATCH.users])
    got = contrast_of(model, hetero(mask), against)
    assert_same_with_gradients(got, nce(noisy, noisy, against), model.tables)


def test_simgcls_views_differ(mask):
    first, second = SimGCL(USERS, ITEMS)(hetero(mask), BATCH).views(False)
    assert not torch.allclose(first.user, second.user)


@pytest.mark.parametrize("layer", [1, 3])
def test_xsimgcl_scores_and_contrasts_one_noisy_pass(mask, fixed_noise, layer):
    model = XSimGCL(USERS, ITEMS, 3, noise=0.25, contrast_layer=layer).double()
    layers = layers_of(model, [normalized(joint(mask))] * 3, fixed_noise)
    final = sum(layers[1:]) / 3
    torch.testing.assert_close(model(hetero(mask), BATCH).final.user, final[BATCH.users])
    got = contrast_of(model, hetero(mask), "batch")
    assert_same_with_gradients(got, nce(final, layers[layer], "batch"), model.tables)


def dense(graph):
    mask = torch.zeros(graph.interactions.shape, dtype=torch.bool)
    mask[graph.interactions.row, graph.interactions.col] = True
    return mask


@pytest.mark.parametrize("against", ["batch", "all"])
@pytest.mark.parametrize("augmentation", ["edge", "node", "random_walk"])
def test_sgl_contrasts_two_renormalised_graphs(mask, augmentation, against):
    model, graph = SGL(USERS, ITEMS, 3, 2, 0.3, augmentation).double(), Graph.of(hetero(mask))
    got = contrast_of(model, graph, against)
    views = [
        sum(layers_of(model, [normalized(joint(dense(own))) for own in graphs])) / 3
        for graphs in model.thinned(graph)
    ]
    assert_same_with_gradients(got, nce(*views, against), model.tables)


@pytest.mark.parametrize(
    ("augmentation", "edges", "graphs"),
    [("edge", 150, 2), ("node", 8 * 15, 2), ("random_walk", 150, 6)],
)
def test_sgl_draws_its_graphs_once_an_epoch(augmentation, edges, graphs):
    model, data = SGL(10, 20, 3, 3, 0.25, augmentation), hetero(torch.ones(10, 20).bool())

    def drawn():
        return {dense(g).numpy().tobytes() for view in model.thinned(Graph.of(data)) for g in view}

    first = drawn()
    assert (len(first), {sum(graph) for graph in first}, drawn()) == (graphs, {edges}, first)
    model.train()
    assert drawn() != first


@pytest.mark.parametrize(
    ("kind", "message"), [(LightGCN, "needs a model with two views"), (XSimGCL, "only the batch's")]
)
def test_a_contrast_that_the_model_cannot_give_is_refused(mask, kind, message):
    with pytest.raises(InputError, match=message):
        contrast_of(kind(USERS, ITEMS), hetero(mask), "all")
