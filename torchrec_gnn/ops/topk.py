"""Masked top K, in bounded memory."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, check_bounds, suits_kernels
from torchrec_gnn.ops.rows import in_blocks
from torchrec_gnn.ops.search import Search
from torchrec_gnn.ops.sparse import Pattern

MAX_BLOCK_SCORES = 2**25
# The search pays for its kernel only on a product this many times the usual threshold.
KERNEL_DISCOUNT = 16


class TopK(NamedTuple):
    """Best first; equal scores go to the lower index. A list that runs out ends in -inf and -1."""

    scores: Tensor
    indices: Tensor


@torch.no_grad()
def top_k(queries: Tensor, items: Tensor, k: int, excluded: Pattern, rows: Tensor) -> TopK:
    """The `k` items with the largest dot product for each query; at most all of them.

    Query `q` never gets the items in row `rows[q]` of `excluded`. Vectors must be finite.
    """
    k = min(k, len(items))
    if k and suits_kernels(len(queries) * items.numel() // KERNEL_DISCOUNT, queries, items):
        check_bounds(rows, excluded.shape[0], "row")
        search = Search(items, like=queries, num_queries=len(queries))
        return TopK(*map(torch.from_numpy, search(array(queries), k, excluded, array(rows))))

    def best(block: Tensor, own_rows: Tensor) -> TopK:
        return top_k_of_scores(block @ items.T, k, excluded, own_rows)

    return TopK(*in_blocks(best, max(1, MAX_BLOCK_SCORES // len(items)), queries, rows))


@torch.no_grad()
def top_k_of_scores(scores: Tensor, k: int, excluded: Pattern, rows: Tensor) -> TopK:
    """As `top_k`, from a queries × items block of scores, which is overwritten."""
    check_bounds(rows, excluded.shape[0], "row")
    owner, entry = excluded.entries_of(rows)
    scores[owner, excluded.compressed.indices[entry]] = -torch.inf
    best, indices = scores.topk(min(k + 1, scores.size(1)))
    # `topk` settles ties as it likes, so the rows that have one get a stable sort.
    tied = (best[:, 1:] == best[:, :-1]).any(1).nonzero().squeeze(1)
    indices[tied] = scores[tied].argsort(descending=True, stable=True)[:, : k + 1]
    return TopK(best[:, :k], indices.masked_fill_(best == -torch.inf, -1)[:, :k])
