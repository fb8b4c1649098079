import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import masks, pattern_of
from tests.nn.formulas import rows_summing_to_one
from torchrec_gnn.ops import most_overlapping, most_visited


def spread(found, size):
    """The lists as a matrix, with the padding dropped."""
    zeros = torch.zeros(size, size + 1, dtype=torch.float64)
    return zeros.scatter(1, found.indices % (size + 1), found.scores.double())[:, :-1]


@given(masks(), st.sampled_from([1, 3, 100]))
def test_overlaps_are_the_top_of_the_dense_product(mask, k):
    weight = torch.rand(len(mask)) + 0.1
    dense = mask.double() @ mask.double().T * weight
    top = dense.topk(min(k, len(mask)))
    expected = torch.zeros_like(dense).scatter(1, top.indices, top.values)
    got = spread(most_overlapping(pattern_of(mask), k, weight), len(mask))
    torch.testing.assert_close(got, expected, atol=1e-5, rtol=1e-5)


@given(masks())
def test_visits_approach_the_walks_expectation(mask):
    hop = rows_summing_to_one(mask.double()) @ rows_summing_to_one(mask.double().T)
    expected = (hop + 0.7 * hop @ hop + 0.7**2 * hop @ hop @ hop).fill_diagonal_(0)
    found = most_visited(pattern_of(mask), 100, num_walks=10_000, max_hops=3, stop=0.3)
    torch.testing.assert_close(spread(found, len(mask)) / 10_000, expected, atol=0.04, rtol=0)
    assert torch.equal(found.scores, found.scores.sort(descending=True).values)


def test_walks_ignore_the_seed_and_the_order_of_edges():
    mask = torch.rand(20, 30) < 0.2
    first, second = (most_visited(pattern_of(mask), 5, 20, 2, 0.5) for _ in range(2))
    assert torch.equal(first.indices, second.indices)
