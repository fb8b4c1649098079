import torch

from tests.helpers import assert_same_with_gradients
from tests.nn import formulas
from torchrec_gnn.ops import half_sum_of_squares, unit


def test_values_and_first_and_second_derivatives():
    x = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    assert_same_with_gradients(unit(x), formulas.unit(x), [x])
    assert_same_with_gradients(half_sum_of_squares(x), (x * x).sum() / 2, [x])
    assert torch.autograd.gradgradcheck(unit, x)


def test_a_zero_vector_stays_zero_and_learns_nothing():
    x = torch.zeros(1, 3, requires_grad=True)
    out = unit(x)
    out.sum().backward()
    assert out.tolist() == x.grad.tolist() == [[0, 0, 0]]
