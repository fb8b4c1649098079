"""Each row's nearest rows, by way of the columns that join them. Searched on the CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, kernels
from torchrec_gnn.ops.sparse import Pattern
from torchrec_gnn.ops.topk import TopK

SORTED_ROWS = 2**13  # at once, as sorting takes four more copies


def most_overlapping(pattern: Pattern, k: int, weight: Tensor, shift: Tensor | None = None) -> TopK:
    """The top `k` of each row of `(pattern @ pattern.T - outer(shift, shift)) * weight`, among the
    rows that overlap it.
    """
    factors = weight, torch.zeros_like(weight) if shift is None else shift
    return _search(
        kernels().tally_shared_columns, pattern, k, *(array(f.float().cpu()) for f in factors)
    )


def most_visited(pattern: Pattern, k: int, num_walks: int, max_hops: int, stop: float) -> TopK:
    """The `k` other rows that random walks from each row visit most, with the counts for scores.

    A hop goes to a column and on to a row; after each, the walk ends with probability `stop`. The
    counts approximate personalised PageRank. The same graph always gives the same walks.
    """
    return _search(kernels().tally_walks, pattern, k, num_walks, max_hops, float(stop))


def _search(kernel: Callable[..., None], pattern: Pattern, k: int, *options: Any) -> TopK:
    sides = [side.compressed for side in (pattern, pattern.transposed)]
    arrays = [(array(side.indptr.cpu()), array(side.indices.cpu())) for side in sides]
    shape = pattern.shape[0], min(k, pattern.shape[0])
    scores, found = torch.full(shape, -torch.inf, dtype=torch.float32), torch.full(shape, -1)
    kernel(*arrays, *options, array(scores), array(found), torch.get_num_threads())
    for block in zip(scores.split(SORTED_ROWS), found.split(SORTED_ROWS), strict=True):
        block[0][:], block[1][:] = _in_order(*block)
    return TopK(scores.to(pattern.row.device), found.to(pattern.row.device))


def _in_order(scores: Tensor, indices: Tensor) -> TopK:
    indices, by_index = indices.sort()
    scores, by_score = scores.gather(1, by_index).sort(descending=True, stable=True)
    return TopK(scores, indices.gather(1, by_score).masked_fill_(scores == -torch.inf, -1))
