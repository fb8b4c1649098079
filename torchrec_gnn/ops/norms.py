"""Norms whose gradients take a pass or two over a table, where autograd's take several."""

from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, kernels, suits_kernels

EPSILON = 1e-12
WORK_PER_ENTRY = 16
STRETCH = 2**14  # numbers that are added up in one go


def unit(x: Tensor, length: float | Tensor = 1.0) -> Tensor:
    """`length * x / |x|` along the last dimension. A zero vector stays zero, and gets no gradient.

    `length` may be a constant for each vector, of shape [..., 1].
    """
    if not isinstance(length, Tensor):
        length = x.new_full((), length)
    return _Unit.apply(x, length.expand(*x.shape[:-1], 1))[0]


def half_sum_of_squares(x: Tensor) -> Tensor:
    return _HalfSumOfSquares.apply(x)


@torch.no_grad()
def add_decay(grad: Tensor, weight: Tensor, decay: float) -> Tensor:
    """`grad += decay * weight`. Returns |weight|² and the new |grad|²."""
    if grad.is_contiguous() and suits_kernels(grad.numel() * WORK_PER_ENTRY, grad, weight):
        sums = grad.new_empty(1 + grad.numel() // STRETCH, 2)
        kernels().add_decay(array(grad).ravel(), array(weight).ravel(), float(decay), array(sums))
        return sums.sum(0)
    flat = weight.flatten(), grad.add_(weight, alpha=decay).flatten()
    return torch.stack([torch.dot(values, values) for values in flat])


class _Unit(torch.autograd.Function):
    """The scale is an output too, so that the gradient can itself be differentiated."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        # Dividing by the floor instead would multiply an empty history's gradient by 1e12.
        floor = max(EPSILON, torch.finfo(x.dtype).tiny)
        ctx.by_kernel = x.dim() == 2 and suits_kernels(x.numel() * WORK_PER_ENTRY, x)
        if ctx.by_kernel:
            out, scale = x.new_empty(x.shape), x.new_empty(len(x), 1)
            kernels().unit_rows(array(x), array(length), floor, array(out), array(scale))
        else:
            norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
            scale = (length / norm).masked_fill_(norm <= floor, 0)
            out = x * scale
        ctx.save_for_backward(out, scale, length.square().clamp(min=floor))
        ctx.set_materialize_grads(False)
        return out, scale

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor, None]:
        (out, scale, square), (grad, grad_scale) = ctx.saved_tensors, grads
        grad = torch.zeros_like(out) if grad is None else grad
        if ctx.by_kernel and not torch.is_grad_enabled() and grad_scale is None:
            result = torch.empty_like(out)
            kernels().unit_rows_backward(*map(array, (grad, out, scale, square, result)))
            return result, None
        along = (grad * out).sum(-1, keepdim=True) + (
            0 if grad_scale is None else grad_scale * scale
        )
        return torch.addcmul(grad, out, along / square, value=-1).mul_(scale), None


class _HalfSumOfSquares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return torch.dot(x.flatten(), x.flatten()) / 2

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * grads[0]
