import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_same_with_gradients, masks, pattern_of
from torchrec_gnn.ops import Pattern, SparseMatrix, sampled_scores, spmm, spmm_and_take

pytestmark = pytest.mark.usefixtures("either_backend")
FLOAT32 = {"atol": 1e-4, "rtol": 1e-4}
widths = st.sampled_from([1, 7, 64, 100])


def dense(matrix):
    entries = matrix.pattern.row, matrix.pattern.col
    zeros = torch.zeros(matrix.shape, dtype=torch.float64)
    return zeros.index_put(entries, matrix.weight.double(), accumulate=True)


@given(masks(), widths, st.booleans(), st.booleans())
def test_product_equals_the_dense_one(mask, width, some_rows, learnt_weights):
    pattern = pattern_of(mask)
    matrix = SparseMatrix(pattern, torch.randn(len(pattern), requires_grad=learnt_weights))
    x = torch.randn(mask.size(1), width, requires_grad=True)
    rows = torch.randint(len(mask), (5,)) if some_rows else None
    taken = torch.randint(len(x), (4,))
    full = dense(matrix) @ x.double()
    expected = torch.cat([full[rows] if some_rows else full, x[taken]])
    got = torch.cat(spmm_and_take(matrix, x, rows, taken))
    inputs = [x, matrix.weight] if learnt_weights else [x]
    assert_same_with_gradients(got, expected, inputs, **FLOAT32)


def test_a_repeated_entry_counts_twice():
    pattern = Pattern(torch.tensor([0, 1, 0]), torch.tensor([1, 0, 1]), (3, 2))
    matrix = SparseMatrix(pattern, torch.tensor([1.0, 2.0, 4.0]))
    assert spmm(matrix, torch.tensor([[10.0], [100.0]])).tolist() == [[500], [20], [0]]


def test_second_derivatives():
    pattern = pattern_of(torch.rand(4, 5) < 0.5)
    matrix = SparseMatrix(pattern, torch.randn(len(pattern), dtype=torch.float64))
    x = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: spmm(matrix, x, torch.tensor([0, 2, 2])) ** 2, x)


@given(masks(max_columns=400), widths, st.integers(1, 9))
def test_sampled_scores_equal_the_dense_ones(mask, width, samples):
    queries, table = (torch.randn(size, width, requires_grad=True) for size in mask.shape)
    index = torch.randint(len(table), (len(queries), samples))
    expected = (queries.double() @ table.double().T).gather(1, index)
    # The ReLU leaves some scores without a gradient, as a margin does.
    got = sampled_scores(queries, table, index)
    assert_same_with_gradients(got.relu(), expected.relu(), [queries, table], **FLOAT32)


def test_indices_out_of_range_are_refused():
    x = torch.ones(2, 8)
    for row, col in (2, 0), (0, 2), (0, -1):
        pattern = Pattern(torch.tensor([row]), torch.tensor([col]), (2, 2))
        with pytest.raises(IndexError, match="outside"):
            spmm(SparseMatrix(pattern, torch.ones(1)), x)
    matrix = SparseMatrix(pattern_of(torch.eye(2) > 0), torch.ones(2))
    with pytest.raises(IndexError):
        spmm(matrix, x, torch.tensor([2]))
    with pytest.raises(ValueError, match="2 nodes"):
        spmm(matrix, torch.ones(3, 8))
    with pytest.raises((IndexError, RuntimeError)):
        sampled_scores(x, x, torch.tensor([[0], [2]]))


def test_the_thread_count_is_kept_and_changes_nothing():
    queries, table = torch.randn(50, 16), torch.randn(30, 16, requires_grad=True)
    index, before, gradients = torch.randint(30, (50, 40)), torch.get_num_threads(), []
    try:
        for threads in 1, 2:
            torch.set_num_threads(threads)
            scores = sampled_scores(queries, table, index)
            gradients += torch.autograd.grad(scores, table, scores.detach())
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert torch.equal(*gradients)
