"""Norms whose gradients take a pass or two over a table, where autograd's take several."""

from typing import Any

import torch
from torch import Tensor

EPSILON = 1e-12


def unit(x: Tensor) -> Tensor:
    """`x / |x|` along the last dimension. A zero vector stays zero, and gets no gradient."""
    return _Unit.apply(x)[0]


def half_sum_of_squares(x: Tensor) -> Tensor:
    return _HalfSumOfSquares.apply(x)


class _Unit(torch.autograd.Function):
    """The scale is an output too, so that the gradient can itself be differentiated."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        # Dividing by the floor instead would multiply an empty history's gradient by 1e12.
        scale = norm.reciprocal().masked_fill_(norm <= max(EPSILON, torch.finfo(x.dtype).tiny), 0)
        out = x * scale
        ctx.save_for_backward(out, scale)
        return out, scale

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        (out, scale), (grad, grad_scale) = ctx.saved_tensors, grads
        along = (grad * out).sum(-1, keepdim=True) + grad_scale * scale
        return torch.addcmul(grad, out, along, value=-1).mul_(scale)


class _HalfSumOfSquares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return torch.dot(x.flatten(), x.flatten()) / 2

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * grads[0]
