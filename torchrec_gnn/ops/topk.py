"""Masked top K, in bounded memory."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, check_bounds, kernels, suits_kernels
from torchrec_gnn.ops.sparse import Pattern

# Queries × items. A tile of scores stays in the CPU's cache between the product and the search.
TILE = (1024, 1024)
MAX_BLOCK_SCORES = 2**25
# The search pays for its kernel only on a product this many times the usual threshold.
KERNEL_DISCOUNT = 256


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
    if suits_kernels(len(queries) * items.numel() // KERNEL_DISCOUNT, queries, items):
        return _tiled_top_k(queries, items, k, excluded, rows)
    size = max(1, MAX_BLOCK_SCORES // len(items))
    blocks = [
        top_k_of_scores(block @ items.T, k, excluded, block_rows)
        for block, block_rows in zip(queries.split(size), rows.split(size), strict=True)
    ]
    return TopK(*(torch.cat(parts) for parts in zip(*blocks, strict=True)))


@torch.no_grad()
def top_k_of_scores(scores: Tensor, k: int, excluded: Pattern, rows: Tensor) -> TopK:
    """As `top_k`, from a queries × items block of scores, which is overwritten."""
    owner, entry = excluded.entries_of(rows)
    scores[owner, excluded.compressed.indices[entry]] = -torch.inf
    best, indices = scores.topk(min(k + 1, scores.size(1)))
    if k < scores.size(1):
        # `topk` settles a tie across the cut as it likes, so those rows get a stable sort.
        tied = best[:, k - 1] == best[:, k]
        indices[tied] = scores[tied].argsort(descending=True, stable=True)[:, : k + 1]
    return in_order(best[:, :k], indices[:, :k])


def _tiled_top_k(queries: Tensor, items: Tensor, k: int, excluded: Pattern, rows: Tensor) -> TopK:
    check_bounds(rows, excluded.shape[0], "row")
    indptr, indices, _ = excluded.compressed
    next_excluded, end_excluded = array(indptr[rows]), array(indptr[rows + 1])
    scores = queries.new_full((len(queries), k), -torch.inf)
    chosen = torch.full((len(queries), k), -1)
    heap_scores, heap_items, excluded_items = array(scores), array(chosen), array(indices)
    push_tile, buffer = kernels().push_tile, queries.new_empty(TILE[0] * TILE[1])
    item_tiles = [tile.T for tile in items.split(TILE[1])]
    for start in range(0, len(queries), TILE[0]):
        span = slice(start, start + TILE[0])
        block = queries[span]
        masks = (excluded_items, next_excluded[span], end_excluded[span])
        for number, item_tile in enumerate(item_tiles):
            tile = buffer[: len(block) * item_tile.size(1)].view(len(block), -1)
            torch.mm(block, item_tile, out=tile)
            push_tile(tile.numpy(), number * TILE[1], *masks, heap_scores[span], heap_items[span])
    return in_order(scores, chosen)


def in_order(scores: Tensor, indices: Tensor) -> TopK:
    indices, by_index = indices.sort()
    scores, by_score = scores.gather(1, by_index).sort(descending=True, stable=True)
    return TopK(scores, indices.gather(1, by_score).masked_fill_(scores == -torch.inf, -1))
