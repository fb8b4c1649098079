import torch
from hypothesis import given

from tests.helpers import assert_same_with_gradients, masks
from torchrec_gnn.ops import log_partition, partition


@given(mask=masks())
def test_it_equals_the_dense_formula_in_any_blocks(mask, monkeypatch):
    monkeypatch.setattr(partition, "MIN_ROWS", 2)
    monkeypatch.setattr(partition, "CPU_BLOCK", 9)
    queries, keys = ((9 * torch.randn(n, 3).double()).requires_grad_() for n in mask.shape)
    weights, counted = (
        torch.rand(len(queries)).double(),
        mask[0].index_fill(0, torch.tensor(0), True),
    )
    expected = weights @ (queries @ keys[counted].T).exp().sum(1).log()
    got = log_partition(queries, keys, weights, counted)
    assert_same_with_gradients(got, expected, (queries, keys))
