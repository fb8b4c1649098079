import math

import pytest
import torch

from tests.helpers import assert_same_with_gradients, hetero
from torchrec_gnn.batch import Batch
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import LightGCN


def softplus(x):
    return torch.log(1 + torch.exp(x))


@pytest.fixture(params=[1, 9], ids=["one negative", "nine negatives"])
def case(request):
    """A model, its graph, a batch, and the final vectors of the batch's users and items."""
    data, model = hetero(torch.rand(6, 20) < 0.4), LightGCN(6, 20, 4, init=1.0).double()
    batch = Batch(torch.tensor([0, 0, 2, 5]), torch.randint(20, (4, 1 + request.param)))
    final = model(data)
    return model, data, batch, final["user"][batch.users], final["item"][batch.items]


@pytest.mark.parametrize("score", ["dot", "cosine"])
def test_bpr(case, score):
    model, data, batch, users, items = case
    scores = torch.einsum("bd,bnd->bn", users, items)
    if score == "cosine":
        scores = scores / users.norm(dim=-1, keepdim=True) / items.norm(dim=-1)
    got = BPR(score=score)(model(data, batch))["ranking"]
    assert_same_with_gradients(got, softplus(scores[:, 1:] - scores[:, :1]).mean(), model.tables)


@pytest.mark.parametrize("form", ["batch", "table", "norm"])
def test_l2_forms(case, form):
    model, data, batch, users, items = case
    user_table, item_table = model.tables
    negatives = (item_table[batch.negatives] ** 2).sum() / batch.negatives.size(1)
    rows = (user_table[batch.users] ** 2).sum() + (item_table[batch.positives] ** 2).sum()
    expected = {
        "batch": (rows + negatives) / (2 * 4),
        "table": ((user_table**2).sum() + (item_table**2).sum()) / 2,
        "norm": ((users**2).sum().sqrt() + (items[:, 0] ** 2).sum().sqrt()) / 4,
    }
    got = BPR(l2=form, l2_weight=0.3)(model(data, batch))["l2"]
    assert_same_with_gradients(got, 0.3 * expected[form], model.tables)


@pytest.mark.parametrize("shape", [(1, 1), (100, 7)])
def test_equal_scores_give_ln_2_at_any_size(shape):
    assert BPR().from_scores(torch.ones(shape[0], 1), torch.ones(shape)) == pytest.approx(
        math.log(2)
    )


def test_a_huge_gap_stays_finite():
    assert BPR().from_scores(torch.tensor([[-100.0]]), torch.tensor([[100.0]])) == 200
