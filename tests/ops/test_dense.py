import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_same_with_gradients
from torchrec_gnn.ops import dense, distinct_ids, dropout, linear, perturb, sampled_scores, take

pytestmark = pytest.mark.usefixtures("either_backend")


@given(
    rows=st.sampled_from([1, 63, 64, 200]),
    widths=st.lists(st.sampled_from([1, 7, 32, 45]), min_size=2, max_size=3),
    slope=st.sampled_from([0, 0.2, 1]),
    has_bias=st.booleans(),
)
def test_linear_equals_the_float64_formula(monkeypatch, rows, widths, slope, has_bias):
    monkeypatch.setattr(dense, "MIN_ROWS", 0)
    outputs, *inputs = widths
    shapes = [*((rows, width) for width in inputs), (outputs, sum(inputs)), (outputs,)]
    *parts, weight, bias = leaves = [torch.randn(shape, requires_grad=True) for shape in shapes]
    got = linear(tuple(parts) if parts[1:] else parts[0], weight, bias if has_bias else None, slope)
    exact = torch.cat(parts, 1).double() @ weight.double().T + bias * has_bias
    exact = exact.clamp(min=0) + slope * exact.clamp(max=0)
    assert_same_with_gradients(got, exact, leaves, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("row", [-1, 3])
def test_a_lookup_out_of_bounds_is_refused(row):
    with pytest.raises((IndexError, RuntimeError)):
        take(torch.ones(3), torch.tensor([0, row]))


@given(width=st.sampled_from([1, 16, 33, 64, 100]), share=st.sampled_from([0.1, 1]))
def test_sampled_cosines_equal_the_float64_formula(width, share):
    queries, table = (torch.randn(count, width, requires_grad=True) for count in (5, 9))
    index, counted = torch.randint(9, (5, 50)), torch.rand(5, 50) < share
    exact = (queries.double() @ F.normalize(table.double()).T).gather(1, index)
    got = sampled_scores(queries, table, index, as_units=True)
    assert_same_with_gradients(
        got * counted, exact * counted, [queries, table], atol=1e-3, rtol=1e-3
    )


def test_second_derivatives_and_nan(monkeypatch):
    monkeypatch.setattr(dense, "MIN_ROWS", 0)
    x, weight = torch.randn(9, 4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    rows = torch.tensor([1, 1, 5])
    outputs = linear(take(x, rows), weight, slope=0.2), F.leaky_relu(x[rows] @ weight.T, 0.2)
    slopes = [torch.autograd.grad(out.square().sum(), x, create_graph=True)[0] for out in outputs]
    assert_same_with_gradients(*slopes, [x, weight], atol=1e-4, rtol=1e-4)
    assert linear(x * torch.nan, weight, slope=0).isnan().all()
    with pytest.raises(RuntimeError, match="shapes"):
        linear((x, x), weight)


def test_dropout_keeps_its_share_independently_and_follows_the_seed():
    x = torch.ones(400, 250, requires_grad=True)
    torch.manual_seed(1)
    first, second = dropout(x, 0.2), dropout(x, 0.2)
    assert first.unique().tolist() == [0, 1.25]
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    for other in second, first.roll(1, 0), first.roll(1, 1):
        assert ((first == 0) & (other == 0)).float().mean() == pytest.approx(0.04, abs=0.003)
    torch.manual_seed(1)
    assert torch.equal(dropout(x, 0.2), first)
    assert torch.equal(dropout(x, 0.2, training=False), x)


@given(ids=st.lists(st.integers(0, 9), max_size=30), size=st.sampled_from([10, 10_000]))
def test_distinct_ids_and_the_gradient_of_a_lookup(ids, size):
    found, position = distinct_ids(rows := torch.tensor(ids, dtype=torch.long), size)
    assert (found.tolist(), found[position].tolist()) == (sorted(set(ids)), ids)
    x = torch.randn(10, 3, requires_grad=True)
    assert_same_with_gradients(
        take(x, rows), F.one_hot(rows, 10).double() @ x.double(), [x], atol=1e-5, rtol=1e-5
    )


@pytest.mark.usefixtures("either_backend")
def test_noise_has_its_length_and_each_entrys_sign():
    x = torch.randn(4000, 50).index_fill(0, torch.tensor(0), 0).requires_grad_()
    noisy = perturb(x, 0.5)
    noise = (noisy - x).detach()
    assert not noise[0].any()
    assert (noise * x >= 0).all()
    torch.testing.assert_close(noise[1:].norm(dim=1), torch.full((3999,), 0.5))
    # A uniform number has mean 1/2 and mean square 1/3, in every column.
    means = noise[1:].abs().mean(0) / 0.5
    torch.testing.assert_close(means, torch.full((50,), 0.5 / (50 / 3) ** 0.5), atol=0.006, rtol=0)
    assert not torch.equal(noisy, perturb(x, 0.5))
    assert torch.equal(torch.autograd.grad(noisy, x, noise)[0], noise)
