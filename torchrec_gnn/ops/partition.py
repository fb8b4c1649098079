"""The denominator of a softmax over many keys, without a queries × keys tensor."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchrec_gnn.ops.backend import can_read

# Scores held at once: what a CPU's cache takes, and what keeps a GPU busy.
CPU_BLOCK, GPU_BLOCK = 2**19, 2**26
MIN_ROWS = 64  # fewer would read all the keys again for too little work


def log_partition(
    queries: Tensor, keys: Tensor, weights: Tensor, counted: Tensor | None = None
) -> Tensor:
    """`Σ_q weights[q] · ln Σ_k exp(queries[q] · keys[k])`, over all keys or those `counted`."""
    counted = keys.new_ones(len(keys)) if counted is None else counted
    return _LogPartition.apply(queries, keys, weights, counted)


class _LogPartition(torch.autograd.Function):
    """The result is one number, so its gradients can be found while each block is at hand."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, weights: Tensor, counted: Tensor
    ) -> Tensor:
        size = max(MIN_ROWS, (CPU_BLOCK if can_read(keys) else GPU_BLOCK) // len(keys))
        total, bias = queries.new_zeros(()), counted.to(keys.dtype).log()
        ctx.grads = grad_queries, grad_keys = (
            queries.new_empty(queries.shape),
            torch.zeros_like(keys),
        )
        parts = (part.split(size) for part in (queries, weights.unsqueeze(1), grad_queries))
        for block, weight, grad in zip(*parts, strict=True):
            scores = torch.addmm(bias, block, keys.T)
            top = scores.amax(1, keepdim=True)
            sums = scores.sub_(top).exp_().sum(1, keepdim=True)
            total += (weight * (top + sums.log())).sum()
            torch.mul(scores @ keys, weight / sums, out=grad)
            grad_keys.addmm_(scores.T, block * (weight / sums))
        return total

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return ctx.grads[0] * grad, ctx.grads[1] * grad, None, None
