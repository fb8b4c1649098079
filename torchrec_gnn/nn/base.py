"""What the layers share: a weighted sum over each node's neighbours."""

from collections.abc import Collection
from typing import cast

import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear, MessagePassing

from torchrec_gnn.ops import SparseMatrix, leaky_relu, linear, spmm_and_take, take


def transform(lin: nn.Module, x: Tensor | tuple[Tensor, Tensor], slope: float = 1) -> Tensor:
    """`ops.linear` with a module's weights. A replaced or hooked one is called instead."""
    is_hooked = lin._forward_hooks or lin._forward_pre_hooks or lin._backward_hooks
    if type(lin) in (nn.Linear, Linear) and not is_hooked:  # a lazy one has a hook
        return linear(x, cast(Tensor, lin.weight), cast(Tensor | None, lin.bias), slope)
    return leaky_relu(lin(x if isinstance(x, Tensor) else torch.cat(x, dim=-1)), slope)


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
