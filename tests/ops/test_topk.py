import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import masks, pattern_of
from torchrec_gnn.ops import top_k, topk

pytestmark = pytest.mark.usefixtures("either_backend")


@given(
    seen=masks(max_columns=300),
    k=st.sampled_from([1, 2, 20, 1000]),
    spread=st.sampled_from([0, 1, 50]),
    tile=st.sampled_from([(1, 1), (2, 70), (7, 128), (1024, 1024)]),
)
def test_lists_equal_a_plain_sort_at_any_block_size(monkeypatch, seen, k, spread, tile):
    monkeypatch.setattr(topk, "TILE", tile)
    monkeypatch.setattr(topk, "MAX_BLOCK_SCORES", tile[0] * seen.size(1))
    rows = torch.randint(len(seen), (11,))
    # Whole numbers make the products exact, and a small spread makes ties.
    queries, items = (
        torch.randint(-spread, spread + 1, (size, 3)).float() for size in (11, seen.size(1))
    )
    got = top_k(queries, items, k, pattern_of(seen), rows)
    for query, row, scores, indices in zip(queries, rows, *got, strict=True):
        all_scores = (items @ query).tolist()
        unseen = (~seen[row]).nonzero().flatten().tolist()
        best = sorted(unseen, key=lambda item: (-all_scores[item], item))[:k]
        padding = min(k, len(items)) - len(best)
        assert indices.tolist() == best + [-1] * padding
        assert scores.tolist() == [all_scores[item] for item in best] + [-torch.inf] * padding
