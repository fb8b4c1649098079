"""Computation graphs: the nodes and edges that each layer needs for a set of targets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern, SparseMatrix, distinct_ids, take

# With this many ids per node, nearly all nodes are among them, and a lookup would save nothing.
IDS_PER_NODE = 2


class Block(NamedTuple):
    """One layer's share. Its matrix leads from `inputs` to the targets, both by position."""

    inputs: Tensor | None
    """Distinct node ids: the targets and their neighbours. None means all nodes."""
    targets: Tensor | None
    """Where each target is among `inputs`. None means that both are all nodes."""
    matrix: SparseMatrix


class Neighborhoods:
    """The same number of neighbours for each node, so that no size depends on which are cut.

    Args:
        neighbors: [nodes, any], with -1 for none.
        weights: For each of those, at least 1.
        as_shares: Scale the weights that a node has left to sum to 1.
    """

    def __init__(self, neighbors: Tensor, weights: Tensor, as_shares: bool) -> None:
        itself = torch.arange(len(neighbors), device=neighbors.device).unsqueeze(1)
        self.neighbors = neighbors.where(neighbors >= 0, itself)
        self.weights, self.as_shares = weights.where(neighbors >= 0, 0), as_shares
        self.whole = _in_rows(self.neighbors, len(neighbors))  # kept, and so transposed only once

    def block(
        self,
        targets: Tensor | None,
        cut: tuple[Tensor, Tensor] | None = None,
        isolated: Tensor | None = None,
    ) -> Block:
        """For these nodes, as `distinct_ids` gives them, or for all.

        Args:
            cut: Nodes, and for each a neighbour that it must not see.
            isolated: Marks, among all nodes, those that see no neighbour.
        """
        neighbors, weights = take(self.neighbors, targets), take(self.weights, targets).clone()
        if cut is not None:
            rows, unseen = cut if targets is None else self._among(targets, *cut)
            left = take(weights, rows) * (take(neighbors, rows) != unseen.unsqueeze(1))
            weights.scatter_reduce_(0, rows.unsqueeze(1).expand_as(left), left, "amin")
        if isolated is not None:
            weights *= ~take(isolated, targets).unsqueeze(1)
        if self.as_shares:
            weights /= weights.sum(1, keepdim=True).clamp(min=1)
        if targets is None:
            return Block(None, None, SparseMatrix(self.whole, weights.flatten()))
        count = len(self.neighbors)
        inputs, own, columns = renumbered(targets, neighbors.flatten(), count, numbered)
        pattern = _in_rows(columns.view_as(neighbors), count if inputs is None else len(inputs))
        return Block(inputs, own, SparseMatrix(pattern, weights.flatten()))

    def _among(self, targets: Tensor, nodes: Tensor, unseen: Tensor) -> tuple[Tensor, Tensor]:
        """The cuts by position. One for a node that is no target becomes one that cuts nothing."""
        # `distinct_ids` may end in zeros, which the running maximum keeps in order.
        rows = torch.searchsorted(targets.cummax(0).values, nodes).clamp_(max=len(targets) - 1)
        return rows, unseen.where(take(targets, rows) == nodes, -1)


def renumbered(
    targets: Tensor, sources: Tensor, num_nodes: int, number: Callable
) -> tuple[Any, Tensor, Tensor]:
    """A layer's inputs, and where its targets and its edges' sources are among them."""
    inputs, position = number(torch.cat([targets, sources]), num_nodes)
    return inputs, *position.split([len(targets), len(sources)])


def numbered(ids: Tensor, num_nodes: int) -> tuple[Tensor | None, Tensor]:
    """The nodes to compute, or None for all, and where each of `ids` is among them."""
    return (None, ids) if len(ids) >= IDS_PER_NODE * num_nodes else distinct_ids(ids, num_nodes)


def _in_rows(columns: Tensor, num_columns: int) -> Pattern:
    rows = torch.arange(len(columns), device=columns.device).unsqueeze(1).expand_as(columns)
    return Pattern.of_rows(rows.flatten(), columns.flatten(), (len(columns), num_columns))
