"""Computation graphs: the nodes and edges that each layer needs for a set of targets."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern, take


class Block(NamedTuple):
    """One layer's share. Its edges lead from `inputs` to the targets, both by position."""

    inputs: Tensor
    """Distinct node ids: the targets and their neighbours."""
    targets: Tensor
    """Where each target is among `inputs`."""
    edges: Edges

    @staticmethod
    def around(targets: Tensor, neighbors: Tensor, weights: Tensor | None) -> Block:
        """`neighbors` and `weights` are [targets, any], with -1 for no neighbour."""
        entry = (neighbors.flatten() >= 0).nonzero().squeeze(1)
        sources = take(neighbors.flatten(), entry)
        inputs, position = torch.cat([targets, sources]).unique(return_inverse=True)
        own, col = position.split([len(targets), len(sources)])
        pattern = Pattern(entry // neighbors.size(1), col, (len(targets), len(inputs)))
        weight = None if weights is None else take(weights.flatten(), entry)
        return Block(inputs, own, Edges(pattern, weight))
