"""Gradients and Adam steps for the rows of a table that a batch used, and no others."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.ops.backend import array, can_read, kernels, suits_kernels
from torchrec_gnn.ops.rows import LOOKUPS, add_rows, distinct_ids

WORK_PER_NUMBER = 64


class RowGradient(NamedTuple):
    rows: Tensor
    values: Tensor

    @staticmethod
    def sum(parts: list[RowGradient], table: Tensor) -> RowGradient:
        """With each row once, apart from any padding whose values are zero."""
        rows = torch.cat([part.rows for part in parts])
        if len(parts) == 1 and can_read(rows) and (rows[1:] > rows[:-1]).all():
            return RowGradient(rows, parts[0].values.contiguous())
        rows, places = distinct_ids(rows, len(table))
        values = table.new_zeros(len(rows), table.size(1))
        for part, own in zip(parts, places.split([len(p.rows) for p in parts]), strict=True):
            add_rows(values, own, part.values)
        return RowGradient(rows, values)

    def nonzero(self) -> RowGradient:
        kept = self.values.any(1)
        return RowGradient(self.rows[kept], self.values[kept])


@contextmanager
def row_gradients(tables: Iterable[Tensor]) -> Iterator[dict[Tensor, RowGradient]]:
    """Within this, `take` and `spmm` give these tables no dense gradient. At its end, the dict
    holds all that a backward pass gave each, in place of its `grad`.
    """
    found: dict[Tensor, RowGradient] = {}
    lookups: dict[Tensor, list[tuple[Tensor, Tensor]]] = {table: [] for table in tables}
    LOOKUPS.update({id(table): own for table, own in lookups.items()})
    try:
        yield found
    finally:
        for table in lookups:
            del LOOKUPS[id(table)]
    with torch.no_grad():
        for table, own in lookups.items():
            parts = [RowGradient(rows, taken.grad) for rows, taken in own if taken.grad is not None]
            if table.grad is not None:
                parts.append(RowGradient(torch.arange(len(table), device=table.device), table.grad))
            nothing = RowGradient(table.new_empty(0, dtype=torch.long), table[:0])
            found[table], table.grad = RowGradient.sum(parts or [nothing], table), None


class RowAdam(torch.optim.Adam):
    """Adam that can also take `RowGradient`s. As in `SparseAdam`, a row without a gradient keeps
    its weights and its moments.
    """

    @torch.no_grad()
    def step_rows(self, table: Tensor, gradient: RowGradient) -> None:
        state, group = self.state[table], self.param_groups[0]
        if not state:
            state["step"] = torch.zeros((), device=table.device)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(table), torch.zeros_like(table)
        steps, (first, second) = float(state["step"].add_(1)), group["betas"]
        size, factor = group["lr"] / (1 - first**steps), 1 / math.sqrt(1 - second**steps)
        held: Any = table, state["exp_avg"], state["exp_avg_sq"]
        if table.is_contiguous() and suits_kernels(
            gradient.values.numel() * WORK_PER_NUMBER, table
        ):
            constants = np.array([first, second, group["eps"], size, factor], np.float32)
            kernels().adam_rows(*map(array, (*held, *gradient)), constants)
            return
        rows, values = gradient.nonzero()
        held[1][rows] = means = held[1][rows].lerp_(values, 1 - first)
        held[2][rows] = squares = held[2][rows].lerp_(values.square(), 1 - second)
        table[rows] -= size * means / (squares.sqrt() * factor + group["eps"])
