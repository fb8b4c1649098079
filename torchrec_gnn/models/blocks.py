"""Computation graphs: the nodes and edges that each layer needs for a set of targets."""

from __future__ import annotations

from typing import NamedTuple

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
        """For these nodes, or for all.

        Args:
            cut: Positions among `targets`, and for each a neighbour that it must not see.
            isolated: Marks, among all nodes, those that see no neighbour.
        """
        neighbors, weights = take(self.neighbors, targets), take(self.weights, targets).clone()
        if cut is not None:
            rows, unseen = cut
            left = take(weights, rows) * (take(neighbors, rows) != unseen.unsqueeze(1))
            weights.scatter_reduce_(0, rows.unsqueeze(1).expand_as(left), left, "amin")
        if isolated is not None:
            weights *= ~take(isolated, targets).unsqueeze(1)
        if self.as_shares:
            weights /= weights.sum(1, keepdim=True).clamp(min=1)
        if targets is None:
            return Block(None, None, SparseMatrix(self.whole, weights.flatten()))
        count = len(self.neighbors)
        inputs, position = numbered(torch.cat([targets, neighbors.flatten()]), count)
        own, columns = position.split([len(targets), neighbors.numel()])
        pattern = _in_rows(columns.view_as(neighbors), count if inputs is None else len(inputs))
        return Block(inputs, own, SparseMatrix(pattern, weights.flatten()))


def numbered(ids: Tensor, num_nodes: int) -> tuple[Tensor | None, Tensor]:
    """The nodes to compute, or None for all, and where each of `ids` is among them."""
    return (None, ids) if len(ids) >= IDS_PER_NODE * num_nodes else distinct_ids(ids, num_nodes)


def _in_rows(columns: Tensor, num_columns: int) -> Pattern:
    rows = torch.arange(len(columns), device=columns.device).unsqueeze(1).expand_as(columns)
    return Pattern.of_rows(rows.flatten(), columns.flatten(), (len(columns), num_columns))
