"""On a GPU if there is one, and otherwise in Triton's interpreter."""

import pytest
import torch

from tests.helpers import pattern_of
from torchrec_gnn.ops import Pattern, SparseMatrix, product, sampled_scores, scores, spmm

triton_kernels = pytest.importorskip("torchrec_gnn.ops.triton_kernels")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytestmark = pytest.mark.parametrize("width", [1, 64, 131])


@pytest.fixture(autouse=True)
def on_triton(monkeypatch):
    for module in product, scores:
        monkeypatch.setattr(module, "suits_triton", lambda *_: True)


def assert_matches(function, formula, *inputs):
    own = [part.to(DEVICE, copy=True).requires_grad_() for part in inputs]
    exact = [part.double().requires_grad_() for part in inputs]
    found, expected = function(*own), formula(*exact)
    probe = torch.randn(expected.shape)
    torch.testing.assert_close(
        [found, *torch.autograd.grad(found, own, probe.to(DEVICE))],
        [expected, *torch.autograd.grad(expected, exact, probe.double())],
        check_device=False,
        check_dtype=False,
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("kind", ["whole", "some rows", "made by a step", "learnt weights"])
def test_products_equal_the_dense_ones(width, kind, monkeypatch):
    monkeypatch.setattr(triton_kernels, "MAX_SEGMENT", 20)
    mask = torch.rand(5, 70) < torch.tensor([[0.1], [1], [0], [0.5], [0.05]])  # with two hubs
    row, col = mask.nonzero().T if kind == "made by a step" else _ends(pattern_of(mask))
    make = Pattern.of_rows if kind == "made by a step" else Pattern
    pattern, weight = make(row.to(DEVICE), col.to(DEVICE), (5, 70)), torch.randn(len(row))
    rows = torch.tensor([3, 1, 2, 3]) if kind == "some rows" else None

    def function(x, weight=weight.to(DEVICE)):  # noqa: B008
        return spmm(SparseMatrix(pattern, weight), x, rows if rows is None else rows.to(DEVICE))

    def formula(x, weight=weight):
        whole = x.new_zeros(5, 70).index_put((row, col), weight.double()) @ x
        return whole if rows is None else whole[rows]

    assert_matches(
        function, formula, torch.randn(70, width), *[weight] * (kind == "learnt weights")
    )


def _ends(pattern):
    return pattern.row, pattern.col


def test_sampled_scores_equal_the_dense_ones(width):
    index = torch.randint(9, (3, 150))[:, ::2]
    assert_matches(
        lambda queries, table: sampled_scores(queries, table, index.to(DEVICE)).relu(),
        lambda queries, table: (queries @ table.T).gather(1, index).relu(),
        torch.randn(3, width),
        torch.randn(9, width),
    )


def test_an_index_out_of_bounds_gives_nan(width):
    x, index = torch.ones(2, width, device=DEVICE), torch.tensor([-1, 1, 2], device=DEVICE)
    ends = torch.arange(2, device=DEVICE)
    matrix = SparseMatrix(Pattern(ends, ends, (2, 2)), x[:, 0])
    assert spmm(matrix, x, index)[:, 0].isnan().tolist() == [True, False, True]
    assert sampled_scores(x[:1], x, index[None])[0].isnan().tolist() == [True, False, True]
