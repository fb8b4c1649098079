"""What the layers share: a weighted sum over each node's neighbours."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as geometric_nn
from torch_geometric.nn import MessagePassing

from torchrec_gnn.ops import SparseMatrix, linear, spmm_and_take, take


class Linear(geometric_nn.Linear):
    """PyG's, with its lazy width and its initialisers, on `ops.linear`."""

    def forward(self, x: Tensor | tuple[Tensor, Tensor], slope: float = 1) -> Tensor:
        return linear(x, self.weight, self.bias, slope)

    def initialize_parameters(self, module: Any, inputs: tuple) -> None:
        x = inputs[0]
        super().initialize_parameters(module, (x if isinstance(x, Tensor) else torch.cat(x, -1),))


class WeightedSumPassing(MessagePassing):
    """Message passing that runs as one sparse product, whatever format the graph came in.

    It goes edge by edge through PyG's `propagate` only when something needs to see the messages: an
    explainer, a hook, a subclass's own `message`, or `torch.compile`.
    """

    def __init__(self, aggr: str = "sum") -> None:
        super().__init__(aggr=aggr)

    def send(
        self,
        matrix: SparseMatrix,
        x: Tensor,
        rows: Tensor | None = None,
        taken: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """What the targets `rows` receive, and the sources `taken` as they were. None means all."""
        if x.dim() == 2 and self.aggr == "sum" and not self._messages_are_watched():
            return spmm_and_take(matrix, x, rows, taken)
        edge_index = torch.stack([matrix.pattern.col, matrix.pattern.row])
        size = matrix.shape[1], matrix.shape[0]
        # propagate_type: (x: OptPairTensor, edge_weight: Tensor)
        received = self.propagate(edge_index, x=(x, None), edge_weight=matrix.weight, size=size)
        return take(received, rows), take(x, taken)

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight.view(-1, 1) * x_j

    def _messages_are_watched(self) -> bool:
        return bool(
            torch.compiler.is_compiling()
            or self.explain
            or any(
                getattr(type(self), step) is not getattr(WeightedSumPassing, step)
                for step in ("message", "aggregate", "update")
            )
            or any(
                getattr(self, f"_{step}_forward_{moment}hooks")
                for step in ("propagate", "message", "aggregate")
                for moment in ("pre_", "")
            )
        )


def check_choice(name: str, value: str | None, choices: Collection[str | None]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}")
