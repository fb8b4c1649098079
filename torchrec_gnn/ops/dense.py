"""The dense work on every node of a graph: linear maps, dropout and noise."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.ops.backend import array, kernels, suits_kernels
from torchrec_gnn.ops.chance import chance_of, new_key

# The kernel wins by making one pass over a tall input. Large weights are better left to BLAS.
MIN_ROWS, MAX_WEIGHTS = 1024, 2**17
WORK_PER_DRAW = 64


def linear(
    x: Tensor | tuple[Tensor, Tensor], weight: Tensor, bias: Tensor | None = None, slope: float = 1
) -> Tensor:
    """`F.linear` of `x`, or of two side by side, and then LeakyReLU: 0 is ReLU, and 1 nothing."""
    parts = (x,) if isinstance(x, Tensor) else x
    left, right, given = parts[0], parts[-1], () if bias is None else (bias,)
    if (
        left.dim() == 2
        and suits_kernels(len(left) * weight.numel(), *parts, weight, *given)
        and len(left) >= MIN_ROWS
        and weight.numel() <= MAX_WEIGHTS
        and all(part.shape == weight.shape[:1] for part in given)
        and right.shape[:-1] == left.shape[:-1]
        and sum(part.size(1) for part in parts) == weight.size(1)
        and not torch.is_autocast_enabled("cpu")
    ):
        right = right if len(parts) > 1 else left.new_empty(len(left), 0)
        return _Linear.apply(left, right, weight, *given or [weight.new_zeros(len(weight))], slope)
    return leaky_relu(
        F.linear(torch.cat(parts, -1) if len(parts) > 1 else left, weight, bias), slope
    )


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return x if slope == 1 else F.leaky_relu(x, slope)


def dropout(x: Tensor, p: float, training: bool = True, ids: Tensor | None = None) -> Tensor:
    """`F.dropout`. The kernel hashes each position with one seed, and so keeps no mask.

    With `ids`, a row's mask depends on its id, and not on where it stands or what stands beside it.
    """
    is_active = training and 0 < p < 1
    if is_active and suits_kernels(x.numel() * WORK_PER_DRAW, x):
        return _Dropout.apply(x, p, int(new_key(x)), ids)
    if not is_active or ids is None:
        return F.dropout(x, p, training)
    places = ids.unsqueeze(1) * x.size(1) + torch.arange(x.size(1), device=x.device)
    return x * (chance_of(places, new_key(x)) >= int(p * 2**32)) / (1 - p)


def perturb(x: Tensor, length: float) -> Tensor:
    """Adds to each row a uniform positive vector of this `length`, with the signs of that row."""
    if not length:
        return x
    if x.dim() == 2 and suits_kernels(x.numel() * WORK_PER_DRAW, x):
        return _Perturb.apply(x, length, int(torch.randint(2**32, ())))
    return x + x.detach().sign() * F.normalize(torch.rand_like(x), dim=-1) * length


class Dropout(torch.nn.Dropout):
    def forward(self, x: Tensor, ids: Tensor | None = None) -> Tensor:
        return dropout(x, self.p, self.training, ids)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, left: Tensor, right: Tensor, weight: Tensor, bias: Tensor, slope: float
    ) -> Tensor:
        out, ctx.slope = left.new_empty(len(left), len(weight)), float(slope)
        arrays = map(array, (left, right, weight, bias))
        kernels().linear_forward(*arrays, ctx.slope, array(out), torch.get_num_threads())
        # Without an activation the output is not needed, and its user may change it in place.
        ctx.save_for_backward(left, right, weight, None if slope == 1 else out)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (left, right, weight, out), grad = ctx.saved_tensors, grads[0].contiguous()
        out = grad if out is None else out
        if torch.is_grad_enabled():  # for a second derivative
            grad = torch.where(out > 0, grad, grad * ctx.slope)
            sides = (grad @ weight).split([left.size(1), right.size(1)], dim=1)
            return *sides, grad.T @ torch.cat([left, right], dim=1), grad.sum(0), None
        sides = left.new_empty(left.shape), right.new_empty(right.shape)
        shares = weight.new_empty(torch.get_num_threads(), weight.size(1) + 1, len(weight))
        given, results = map(array, (left, right, weight)), map(array, (out, grad, *sides, shares))
        kernels().linear_backward(*given, ctx.slope, *results)
        total = shares.sum(0)
        return *sides, total[:-1].T, total[-1], None


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float, seed: int, ids: Tensor | None) -> Tensor:
        ctx.options, out = (p, seed, ids), x.new_empty(x.shape)
        if ids is None:
            kernels().drop_out(array(x).ravel(), p, seed, array(out).ravel())
        else:
            kernels().drop_out_rows(array(x), array(ids), p, seed, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        return _Dropout.apply(grads[0], *ctx.options), None, None, None


class _Perturb(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, length: float, seed: int) -> Tensor:
        out = x.new_empty(x.shape)
        kernels().add_noise(array(x), float(length), seed, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        return grads[0], None, None
