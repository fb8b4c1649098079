"""Looking rows up, adding to them, and going through them in blocks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, can_read, check_bounds, kernels, suits_kernels

WORK_PER_ADDITION = 32  # `index_add_` sorts its index
WORK_PER_LOOKUP = 64  # `index_select` copies single numbers one call at a time
MAX_MARKS_PER_ID = 32  # beyond that, sorting the ids beats marking them

LOOKUPS: dict[int, list[tuple[Tensor, Tensor]]] = {}
"""By a table's `id`, while `row_gradients` collects for it: the rows taken, and their copies."""


def take(x: Tensor, rows: Tensor | None) -> Tensor:
    """`x[rows]`, or all of `x`. Unlike plain indexing, its gradient is reproducible on the CPU."""
    if rows is None:
        return x
    flat = rows.flatten()
    if LOOKUPS and id(x) in LOOKUPS and torch.is_grad_enabled():
        taken = x.detach().index_select(0, flat).requires_grad_()
        LOOKUPS[id(x)].append((flat, taken))
    elif x.requires_grad and _suits(x, len(flat)):
        taken = _Take.apply(x, flat)
    elif (
        x.dim() == 1
        and not (x.requires_grad or flat.is_floating_point())
        and suits_kernels(len(flat) * WORK_PER_LOOKUP, x)
    ):
        taken = x.new_empty(len(flat))
        if kernels().look_up(array(x), array(flat), array(taken)):
            check_bounds(flat, len(x), "row")
    else:
        taken = x.index_select(0, flat)
    return taken if rows.dim() == 1 else taken.unflatten(0, rows.shape)


def add_rows(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """`x[rows] += values`, repeats included. The rows must have been used on `x`'s shape before."""
    if torch.is_grad_enabled() or not (x.is_contiguous() and _suits(x, len(rows))):
        return x.index_add_(0, rows, values)
    kernels().add_rows(array(x), array(rows), array(values), torch.get_num_threads())
    return x


def distinct_ids(ids: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`ids.unique(return_inverse=True)` for ids below `size`.

    Where the count could not be read without a wait, unused zeros fill up the first tensor.
    """
    if not can_read(ids):
        ordered, order = ids.sort()
        place = (ordered.diff(prepend=ordered[:1]) > 0).cumsum(0)
        found = ids.new_zeros(min(len(ids), size)).scatter_(0, place, ordered)
        return found, torch.empty_like(place).scatter_(0, order, place)
    if size > MAX_MARKS_PER_ID * len(ids):
        return ids.unique(return_inverse=True)
    marks = torch.zeros(size, dtype=torch.bool).index_fill_(0, ids, True)
    return marks.nonzero().squeeze(1), (marks.cumsum(0) - 1).index_select(0, ids)


def in_blocks(work: Callable[..., Sequence[Tensor]], size: int, *inputs: Tensor) -> list[Tensor]:
    """The results of `work` on `size` rows of the inputs at a time, end to end.

    They go straight into one tensor each. Kept apart, each would stop glibc from reusing the large
    buffer beside it, and memory would grow with every block.
    """
    results: list[Tensor] = []
    for start in range(0, max(1, len(inputs[0])), size):
        parts = work(*(rows[start : start + size] for rows in inputs))
        results = results or [part.new_empty(len(inputs[0]), *part.shape[1:]) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[start : start + size] = part
    return results


def _suits(x: Tensor, count: int) -> bool:
    return x.dim() == 2 and suits_kernels((count * WORK_PER_ADDITION + 4 * len(x)) * x.size(1), x)


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor) -> Tensor:
        ctx.shape = x.shape
        ctx.save_for_backward(rows)
        return x.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        return add_rows(grads[0].new_zeros(ctx.shape), ctx.saved_tensors[0], grads[0]), None
