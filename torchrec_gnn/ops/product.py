"""Sparse propagation: a sparse matrix times dense vectors."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchrec_gnn.ops.backend import check_bounds, suits_kernels, suits_triton, triton_kernels
from torchrec_gnn.ops.bags import Bags
from torchrec_gnn.ops.rows import LOOKUPS, add_rows, distinct_ids, take
from torchrec_gnn.ops.sparse import Pattern, SparseMatrix


def spmm(matrix: SparseMatrix, x: Tensor, rows: Tensor | None = None) -> Tensor:
    """`matrix @ x`, or only the given rows of it. Differentiable in `x` and in the weights."""
    return spmm_and_take(matrix, x, rows, None)[0]


def spmm_and_take(
    matrix: SparseMatrix, x: Tensor, rows: Tensor | None, taken: Tensor | None
) -> tuple[Tensor, Tensor]:
    """`spmm(matrix, x, rows)` and `take(x, taken)`.

    Done apart, each would build a gradient the size of `x`, and the two would then be added.
    """
    if x.dim() != 2 or x.size(0) != matrix.shape[1]:
        raise ValueError(f"expected vectors for {matrix.shape[1]} nodes, got {tuple(x.shape)}")
    if LOOKUPS and id(x) in LOOKUPS and len(matrix.pattern) < len(x):
        return spmm(*_without_unused(matrix, x), rows), take(x, taken)
    if matrix.weight.requires_grad:
        values = matrix.weight.index_select(0, matrix.pattern.compressed.order)
        times = _WeightedProduct.apply if suits_triton(x, values) else _times
        return take(times(matrix.pattern, values, x), rows), take(x, taken)
    product, x_taken = _Product.apply(matrix, x, rows, taken)
    return product, x if taken is None else x_taken


def _without_unused(matrix: SparseMatrix, x: Tensor) -> tuple[SparseMatrix, Tensor]:
    pattern = matrix.pattern
    used, columns = distinct_ids(pattern.col, len(x))
    build = Pattern.of_rows if pattern.is_sorted else Pattern
    narrow = build(pattern.row, columns, (pattern.shape[0], len(used)))
    return SparseMatrix(narrow, matrix.weight), take(x, used)


class _Product(torch.autograd.Function):
    """The product is linear: its gradient is the transposed product, and needs no activations."""

    @staticmethod
    def forward(
        ctx: Any, matrix: SparseMatrix, x: Tensor, rows: Tensor | None, taken: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        ctx.matrix, ctx.rows, ctx.taken, ctx.selected = matrix, rows, taken, None
        x, bags = x.detach(), _bags(matrix.pattern, matrix.values)
        if suits_triton(x, bags.values):
            product = _triton_product(matrix.pattern, bags, x, rows)
        elif rows is not None and suits_kernels(len(matrix.pattern) * x.size(1), x, bags.values):
            check_bounds(rows, matrix.shape[0], "row")
            ctx.selected = bags.select_rows(rows)
            product = ctx.selected.times(x)
        else:
            product = take(bags.times(x), rows)
        return product, None if taken is None else take(x, taken)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, None, None]:
        matrix, (grad, grad_taken) = ctx.matrix, grads
        if ctx.selected is not None:
            grad = ctx.selected.transposed(matrix.shape[1]).times(grad)
        elif (
            (ctx.rows is not None or matrix.pattern.is_sorted)  # used once, so not worth sorting
            and suits_triton(grad, matrix.values)
            and not torch.is_grad_enabled()
        ):
            bags = _bags(matrix.pattern, matrix.values)
            grad = triton_kernels().transposed_spmm(bags, grad, matrix.shape[1], ctx.rows)
        else:
            if ctx.rows is not None:
                grad = add_rows(grad.new_zeros(matrix.shape[0], grad.size(1)), ctx.rows, grad)
            grad = spmm(matrix.transposed, grad)
        if ctx.taken is not None:
            add_rows(grad, ctx.taken, grad_taken)
        return None, grad, None, None


class _WeightedProduct(torch.autograd.Function):
    """For learnt weights, in Triton."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, x: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, x)
        return _triton_product(pattern, _bags(pattern, values), x, None)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        (values, x), gpu = ctx.saved_tensors, triton_kernels()
        bags = _bags(ctx.pattern, values)
        grad_values = gpu.sddmm(bags.indptr, bags.indices, grad, x)
        return None, grad_values, gpu.transposed_spmm(bags, grad, len(x))


def _triton_product(pattern: Pattern, bags: Bags, x: Tensor, rows: Tensor | None) -> Tensor:
    gpu = triton_kernels()
    # Finding segments reads sizes back, which a pattern that a step has made cannot afford.
    if rows is not None or pattern.is_sorted:
        return gpu.spmm(bags, x, rows)
    segments = pattern.memo("segments", lambda: gpu.Segments.of(bags.indptr))
    return gpu.spmm_in_segments(bags, x, segments)


def _times(pattern: Pattern, values: Tensor, x: Tensor) -> Tensor:
    return _bags(pattern, values).times(x)


def _bags(pattern: Pattern, values: Tensor) -> Bags:
    indptr, indices, _ = pattern.compressed
    return Bags(indptr, indices, values)
