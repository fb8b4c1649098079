"""Sampled scores: each query against its own few rows of a table."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchrec_gnn.ops.backend import (
    array,
    can_read,
    check_bounds,
    kernels,
    suits_kernels,
    suits_triton,
    triton_kernels,
)
from torchrec_gnn.ops.bags import Bags
from torchrec_gnn.ops.norms import EPSILON, unit
from torchrec_gnn.ops.rows import take

PLAIN_PASSES, PRODUCTS_PER_LOOKUP = 8, 32


def sampled_scores(queries: Tensor, table: Tensor, index: Tensor, as_units: bool = False) -> Tensor:
    """`out[b, n] = queries[b] · table[index[b, n]]`, without a rows × samples × width tensor.

    With `as_units`, it is `unit(table)` that is looked up.
    """
    width = table.size(1)
    if queries.shape != (len(index), width):
        raise ValueError(f"expected queries of shape {(len(index), width)}, got {queries.shape}")
    if suits_kernels(index.numel() * width * PLAIN_PASSES, queries, table):
        check_bounds(index, len(table), "row")
        return _SampledScores.apply(queries, table, index, as_units)
    table = unit(table) if as_units else table
    if index.numel() and suits_triton(queries, table):
        return _TritonScores.apply(queries, table, index)
    # On a GPU, memory decides. On the CPU a product costs more than a few lookups.
    if index.size(1) * (min(width, PRODUCTS_PER_LOOKUP) if can_read(table) else width) > len(table):
        return (queries @ table.T).gather(1, index)
    return (queries.unsqueeze(1) * take(table, index)).sum(-1)


class _SampledScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, index: Tensor, as_units: bool) -> Tensor:
        scales, out = table.new_empty(len(table) if as_units else 0), queries.new_empty(index.shape)
        if as_units:
            kernels().inverse_lengths(array(table), EPSILON, array(scales))
        ctx.save_for_backward(queries, table, scales, index)
        kernels().sampled_dots(*map(array, (queries, table, scales, index, out)))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        queries, table, *_ = ctx.saved_tensors
        shares, grad_table = (
            queries.new_zeros(torch.get_num_threads(), *queries.shape),
            table.new_empty(table.shape),
        )
        kernels().sampled_dots_backward(*map(array, (*ctx.saved_tensors, grad, shares, grad_table)))
        return shares.sum(0), grad_table, None, None


class _TritonScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, index: Tensor) -> Tensor:
        indptr = torch.arange(0, index.numel() + 1, index.size(1), device=index.device)
        ctx.save_for_backward(queries, table, indptr, indices := index.contiguous())
        return triton_kernels().sddmm(indptr, indices, queries, table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (queries, table, indptr, indices), gpu = ctx.saved_tensors, triton_kernels()
        matrix = Bags(indptr, indices, grad.contiguous())
        return gpu.spmm(matrix, table), gpu.transposed_spmm(matrix, queries, len(table)), None
