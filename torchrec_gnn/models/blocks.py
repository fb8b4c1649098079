"""Computation graphs: the nodes and edges that each layer needs for a set of targets."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern, SparseMatrix, distinct_ids

# With this many ids per node, nearly all nodes are among them, and a lookup would save nothing.
IDS_PER_NODE = 2


class Block(NamedTuple):
    """One layer's share. Its matrix leads from `inputs` to the targets, both by position."""

    inputs: Tensor | None
    """Distinct node ids: the targets and their neighbours. None means all nodes."""
    targets: Tensor | None
    """Where each target is among `inputs`. None means that both are all nodes."""
    matrix: SparseMatrix

    @staticmethod
    def around(targets: Tensor | None, neighbors: Tensor, weights: Tensor, num_nodes: int) -> Block:
        """`neighbors` and `weights` are [targets, any]. A missing neighbour has the weight 0."""
        inputs, columns = None, neighbors.flatten()
        if targets is not None:
            inputs, position = numbered(torch.cat([targets, columns]), num_nodes)
            targets, columns = position.split([len(targets), len(columns)])
        shape = len(neighbors), num_nodes if inputs is None else len(inputs)
        rows = torch.arange(shape[0], device=columns.device).unsqueeze(1).expand_as(neighbors)
        pattern = Pattern.of_rows(rows.flatten(), columns, shape)
        return Block(inputs, targets, SparseMatrix(pattern, weights.flatten()))


def numbered(ids: Tensor, num_nodes: int) -> tuple[Tensor | None, Tensor]:
    """The nodes to compute, or None for all, and where each of `ids` is among them."""
    return (None, ids) if len(ids) >= IDS_PER_NODE * num_nodes else distinct_ids(ids, num_nodes)
