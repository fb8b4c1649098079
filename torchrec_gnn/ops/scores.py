"""Sampled scores: each query against its own few rows of a table."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchrec_gnn.ops.backend import array, can_read, check_bounds, kernels, suits_kernels
from torchrec_gnn.ops.bags import Bags
from torchrec_gnn.ops.rows import take

PLAIN_PASSES, PRODUCTS_PER_LOOKUP = 8, 32


def sampled_scores(queries: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """`out[b, n] = queries[b] · table[index[b, n]]`, without a rows × samples × width tensor."""
    width = table.size(1)
    if queries.shape != (len(index), width):
        raise ValueError(f"expected queries of shape {(len(index), width)}, got {queries.shape}")
    if suits_kernels(index.numel() * width * PLAIN_PASSES, queries, table):
        check_bounds(index, len(table), "row")
        return _SampledScores.apply(queries, table, index)
    # On a GPU, memory decides. On the CPU a product costs more than a few lookups.
    if index.size(1) * (min(width, PRODUCTS_PER_LOOKUP) if can_read(table) else width) > len(table):
        return (queries @ table.T).gather(1, index)
    return (queries.unsqueeze(1) * take(table, index)).sum(-1)


class _SampledScores(torch.autograd.Function):
    """The scores' gradient is a sparse matrix with `index` for its columns."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(queries, table, index)
        out = queries.new_empty(index.shape)
        kernels().sampled_dots(array(queries), array(table), array(index), array(out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, table, index = ctx.saved_tensors
        matrix = Bags.from_kernel(kernels().nonzero_entries(array(index), array(grad)))
        queries, table = queries.detach(), table.detach()
        return matrix.times(table), matrix.transposed(len(table)).times(queries), None
