import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import POWERS, assert_same_with_gradients, hetero, joint, masks, normalized
from torchrec_gnn import InputError
from torchrec_gnn.models import MF, LightGCN

READOUTS = [
    ({"num_layers": 0}, [1]),
    ({"num_layers": 1}, [1 / 2, 1 / 2]),
    ({"num_layers": 3}, [1 / 4] * 4),
    ({"num_layers": 2, "readout": "last"}, [0, 0, 1]),
    ({"num_layers": 2, "layer_weights": [0.5, -1, 2]}, [0.5, -1, 2]),
]


@given(masks(), st.sampled_from(list(POWERS)), st.sampled_from(READOUTS))
def test_vectors_equal_the_dense_formula(mask, normalization, readout):
    options, weights = readout
    model = LightGCN(*mask.shape, 3, normalization=normalization, **options).double()
    step, tables = normalized(joint(mask), normalization), torch.cat(model.tables)
    expected = sum(weight * step.matrix_power(k) @ tables for k, weight in enumerate(weights))
    out = model(hetero(mask))
    assert_same_with_gradients(torch.cat([out["user"], out["item"]]), expected, model.tables)


@pytest.mark.usefixtures("either_backend")
def test_mf_returns_its_tables():
    model = MF(3, 4)
    out = model(hetero(torch.rand(3, 4) < 0.5))
    assert torch.equal(out["user"], model.user_embedding.weight)
    assert torch.equal(out["item"], model.item_embedding.weight)


def test_starts():
    assert LightGCN(500, 10, init=0.1).tables.user.std().item() == pytest.approx(0.1, rel=0.02)
    for table, rows in zip(LightGCN(500, 200).tables, (500, 200), strict=True):
        assert table.abs().max().item() == pytest.approx((6 / (rows + 64)) ** 0.5, rel=0.01)


def test_a_graph_of_another_size_is_refused():
    with pytest.raises(InputError, match="built for 3 users and 4 items"):
        MF(3, 4)(hetero(torch.rand(3, 5) < 0.5))
