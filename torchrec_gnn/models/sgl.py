from dataclasses import replace
from typing import Literal, Self

import torch

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.ops import Edges, Pattern
from torchrec_gnn.options import Count, Fraction, checked


class SGL(LightGCN):
    r"""`SGL <https://arxiv.org/abs/2010.10783>`_: LightGCN, whose two views are passes over thinned
    graphs. Those are drawn anew after each call of `train()`, so once an epoch.

    Args:
        drop_rate: :math:`\rho`.
        augmentation: What is dropped: edges, nodes with all their edges, or other edges in each
            layer, which the paper calls a random walk.
    """

    redraws_graph = True

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 3,
        drop_rate: Fraction = 0.1,
        augmentation: Literal["edge", "node", "random_walk"] = "edge",
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, num_layers, init=init)
        self.drop_rate, self.augmentation = drop_rate, augmentation
        self._drawn: tuple[Pattern, list[list[Graph]]] | None = None

    def train(self, mode: bool = True) -> Self:
        self._drawn = None
        return super().train(mode)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        def views(whole: bool) -> tuple[Pair, Pair]:
            passes = map(self.layers, self.thinned(graph), request.for_views(whole))
            return self.read_out(next(passes)), self.read_out(next(passes))

        return replace(super().encode(graph, request), views=views)

    def thinned(self, graph: Graph) -> list[list[Graph]]:
        """For each view, the graph of each layer."""
        pattern = graph.to_users.pattern
        if self._drawn is None or self._drawn[0].row is not pattern.row:
            count = self.num_layers if self.augmentation == "random_walk" else 1
            views = [[self._thin(graph.to_users) for _ in range(count)] for _ in range(2)]
            self._drawn = pattern, [graphs * (self.num_layers // count) for graphs in views]
        return self._drawn[1]

    def _thin(self, edges: Edges) -> Graph:
        pattern = edges.pattern

        def spared(count: int) -> torch.Tensor:
            return torch.randperm(count, device=pattern.row.device) >= round(count * self.drop_rate)

        if self.augmentation == "node":
            kept = spared(pattern.shape[0])[pattern.row] & spared(pattern.shape[1])[pattern.col]
        else:
            kept = spared(len(pattern))
        weight = None if edges.weight is None else edges.weight[kept]
        return Graph(Edges(Pattern(pattern.row[kept], pattern.col[kept], pattern.shape), weight))
