"""Whole models against dense float64 formulas."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_same_with_gradients, hetero, joint, masks
from tests.nn import formulas
from torchrec_gnn.batch import Batch
from torchrec_gnn.models import NGCF, SAGE, SimpleX, YouTubeNet, history


def assert_all_nodes(model, mask, expected):
    out = model.eval()(hetero(mask))
    assert_same_with_gradients(
        torch.cat([out["user"], out["item"]]), expected, [*model.parameters()]
    )


@given(masks(), st.booleans())
def test_sage(mask, last_relu):
    model = SAGE(*mask.shape, 4, last_relu=last_relu).double()
    assert [conv.relu for conv in model.convs] == [True, last_relu]
    h = torch.cat(model.tables)
    for conv in model.convs:
        h = formulas.sage(conv, joint(mask), h, h)
    assert_all_nodes(model, mask, h)


@given(masks(), st.sampled_from(["code", "paper"]), st.sampled_from(["concat", "sum"]))
def test_ngcf(mask, form, readout):
    model = NGCF(*mask.shape, 4, 2, form, readout=readout).double()
    layers = [h := torch.cat(model.tables)]
    for conv in model.convs:
        h = formulas.ngcf(conv, joint(mask), h, h)
        layers.append(formulas.unit(h) if form == "code" else h)
    assert_all_nodes(model, mask, torch.cat(layers, dim=1) if readout == "concat" else sum(layers))


def test_ngcf_forms_and_ablations():
    def described(**options):
        conv = NGCF(1, 1, **options).convs[0]
        return conv.adjacency, conv.activation, len(list(conv.parameters()))

    assert described() == ("mean", "separate", 4)
    assert described(form="paper") == ("symmetric", "joint", 2)
    assert described(transform=False, activation="none") == ("mean", "none", 0)


@pytest.mark.parametrize(("form", "sums"), [("code", 4), ("paper", 2)])
def test_ngcf_node_dropout_drops_entries_or_whole_nodes(form, sums):
    # Two users hear one item. If it is silenced as a whole, they fare alike in every step.
    options = {"adjacency": "symmetric", "activation": "none", "message_dropout": 0}
    model = NGCF(2, 1, 2, 1, form, transform=False, node_dropout=0.5, **options)
    data = hetero(torch.ones(2, 1, dtype=torch.bool))
    draws = torch.stack([model(data)["user"] for _ in range(400)]).detach()
    assert len(draws.unique(dim=0)) == sums
    if form == "paper":  # linear in the mask, so the rescaling keeps the mean
        torch.testing.assert_close(draws.mean(0), model.eval()(data)["user"], atol=0.15, rtol=0)


@given(masks(), st.sampled_from(["mean", "self_attention", "user_attention"]), st.booleans())
def test_simplex(monkeypatch, mask, pooling, as_authors):
    monkeypatch.setattr(history, "MAX_BLOCK_EDGES", 5)
    options = {"history_table": as_authors, "attend_to_padding": as_authors}
    model = SimpleX(*mask.shape, 4, pooling, 0.3, init=1.0, **options).double()
    users, items = model.tables
    padded = int(mask.sum(1).max()) if as_authors and pooling != "mean" else None
    sources = model.extra["history"] if as_authors else items
    mixed = formulas.simplex(model.conv, mask.double(), sources, users, padded)
    assert_all_nodes(model, mask, torch.cat([mixed, items]))


@pytest.mark.parametrize("pooling", ["mean", "user_attention", None], ids=str)
def test_a_rows_own_positive_is_left_out_of_its_history(pooling):
    mask = torch.tensor([[1, 1, 1, 0], [0, 1, 0, 0]]).bool()
    batch = Batch(torch.tensor([0, 0, 1]), torch.tensor([[0, 3], [2, 3], [1, 3]]))
    left = torch.tensor([[0, 1, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0]]).double()
    if pooling is None:
        model = YouTubeNet(4, 3).double()
        expected = left / 2 @ model.item_embedding.weight
    else:
        model = SimpleX(2, 4, 3, pooling, init=1.0).double()
        expected = formulas.simplex(
            model.conv, left, model.tables.item, model.tables.user[[0, 0, 1]]
        )
    assert_same_with_gradients(
        model(hetero(mask), batch).final.user, expected, [*model.parameters()]
    )


def test_a_history_is_cut_to_a_fixed_subset_from_all_over_the_catalogue():
    mask = torch.ones(200, 30, dtype=torch.bool)
    mask[0, 2:] = False
    model = YouTubeNet(30, 30, max_history=5)
    model.item_embedding.weight.data = torch.eye(30)
    kept = model(hetero(mask))["user"] > 0
    assert kept.sum(1).tolist() == [2] + [5] * 199
    assert torch.equal(kept, model(hetero(mask))["user"] > 0)
    assert kept.sum(0).min() > 200 * 5 / 30 / 3
