import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import masks, pattern_of
from torchrec_gnn.ops import search, top_k, topk

pytestmark = pytest.mark.usefixtures("either_backend")

# Without VNNI the product is only slow, unless oneDNN takes it all the same.
LARGEST = torch.full((64, 64), 127, dtype=torch.int8)
IS_EXACT = bool((torch._int_mm(LARGEST, LARGEST) == 64 * 127**2).all())


@settings(max_examples=100)
@given(
    seen=masks(max_columns=300),
    k=st.sampled_from([1, 2, 20, 1000]),
    spread=st.sampled_from([0, 1, 50, 2000]),
    tile=st.sampled_from([(1, 1), (2, 70), (7, 128), (1024, 1024)]),
    count=st.sampled_from([1, 11]),
    in_8_bits=st.booleans(),
)
def test_lists_equal_a_plain_sort_at_any_block_size(
    monkeypatch, seen, k, spread, tile, count, in_8_bits
):
    monkeypatch.setattr(search, "TILE", tile)
    monkeypatch.setattr(search, "has_fast_int8", lambda: in_8_bits and IS_EXACT)
    for limit in "WIDTH", "ITEMS", "QUERIES":
        monkeypatch.setattr(search, f"MIN_INT8_{limit}", 0)
    monkeypatch.setattr(topk, "MAX_BLOCK_SCORES", tile[0] * seen.size(1))
    rows = torch.randint(len(seen), (count,))
    # Whole numbers make the products exact, and a small spread makes ties.
    queries, items = (
        torch.randint(-spread, spread + 1, (size, 3)).float() for size in (count, seen.size(1))
    )
    got = top_k(queries, items, k, pattern_of(seen), rows)
    for query, row, scores, indices in zip(queries, rows, *got, strict=True):
        all_scores = (items @ query).tolist()
        unseen = (~seen[row]).nonzero().flatten().tolist()
        best = sorted(unseen, key=lambda item: (-all_scores[item], item))[:k]
        padding = min(k, len(items)) - len(best)
        assert indices.tolist() == best + [-1] * padding
        assert scores.tolist() == [all_scores[item] for item in best] + [-torch.inf] * padding


@pytest.mark.parametrize("noise", [1, 1e-2])
def test_eight_bits_lose_no_item_of_any_length(monkeypatch, noise):
    monkeypatch.setattr(search, "has_fast_int8", lambda: IS_EXACT)
    monkeypatch.setattr(search, "TILE", (100, 1024))
    queries = (torch.randn(300, 33) * noise + 1) * torch.logspace(-3, 2, 33)
    items = (torch.randn(3000, 33) * noise + 1) * torch.rand(3000, 1).mul(3 * noise).exp()
    seen = torch.rand(300, 3000) < 0.1
    got = top_k(queries, items, 20, pattern_of(seen), torch.arange(300))
    exact = (queries.double() @ items.double().T).masked_fill(seen, -torch.inf)
    best = exact.topk(20).values
    torch.testing.assert_close(exact.gather(1, got.indices), best, rtol=1e-6, atol=0)


def test_queries_of_another_width_are_refused():
    nothing = pattern_of(torch.zeros(600, 5000, dtype=torch.bool))
    with pytest.raises((ValueError, RuntimeError), match="shape"):
        top_k(torch.randn(600, 128), torch.randn(5000, 64), 20, nothing, torch.arange(600))


@pytest.mark.parametrize("row", [-1, 600])
def test_a_row_outside_the_exclusions_is_refused(row):
    nothing = pattern_of(torch.zeros(600, 5000, dtype=torch.bool))
    with pytest.raises(IndexError, match=f"row {row} is outside"):
        top_k(torch.ones(600, 64), torch.ones(5000, 64), 20, nothing, torch.full((600,), row))
