"""Ranking by a function of each user's history, a block of users at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchrec_gnn.ops import Edges, Pattern, SparseMatrix, TopK, in_blocks, top_k_of_scores

MAX_BLOCK_SCORES = 2**24

Scorer = Callable[[SparseMatrix], Tensor]
"""Histories × items to their scores, as a new dense tensor."""


def top_k_by_history(scorer: Scorer, histories: Edges, rows: Tensor, k: int, seen: Pattern) -> TopK:
    def best(own: SparseMatrix, own_rows: Tensor) -> TopK:
        return top_k_of_scores(scorer(own), k, seen, own_rows)

    return TopK(*by_blocks_of(histories, rows, best, rows))


@torch.no_grad()
def by_blocks_of(
    histories: Edges, rows: Tensor, work: Callable, given: Tensor, users: int = 0
) -> list[Tensor]:
    """`work` on these rows of `histories` and their part of `given`, few enough at a time to hold
    a number for every item, or every user of a graph that has so many `users`.
    """
    size = block_size(max(*histories.pattern.shape, users))
    return in_blocks(lambda own, part: work(rows_of(histories, own), part), size, rows, given)


def block_size(width: int) -> int:
    """How many histories to score at a time, if each takes so many numbers."""
    return 1 << max(1, MAX_BLOCK_SCORES // width).bit_length() - 1


def rows_of(edges: Edges, rows: Tensor) -> SparseMatrix:
    owner, entry = edges.pattern.entries_of(rows)
    _, columns, order = edges.pattern.compressed
    weight = torch.ones_like(owner) if edges.weight is None else edges.weight[order[entry]]
    pattern = Pattern.of_rows(owner, columns[entry].long(), (len(rows), edges.pattern.shape[1]))
    return SparseMatrix(pattern, weight.to(torch.get_default_dtype()))


def as_columns(histories: SparseMatrix) -> Tensor:
    """Dense, [items, histories]."""
    pattern, weight = histories.pattern, histories.weight
    dense = weight.new_zeros(pattern.shape[::-1])
    return dense.index_put_((pattern.col, pattern.row), weight, accumulate=True)
