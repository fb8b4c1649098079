import functools
from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init, TableRecommender
from torchrec_gnn.models.hops import hops
from torchrec_gnn.nn.lightgcn_conv import LightGCNConv, Normalization
from torchrec_gnn.ops import Edges, SparseMatrix, perturb
from torchrec_gnn.options import Count, OptionError, Real, Whole, checked


class LightGCN(TableRecommender):
    r"""`LightGCN <https://arxiv.org/abs/2002.02126>`_: a weighted sum of smoothed tables.

    .. math::
        \mathbf{E}^{k+1} = \mathbf{D}^{-1/2} \mathbf{A} \mathbf{D}^{-1/2} \mathbf{E}^k \qquad
        \mathbf{Z} = \sum_{k=0}^{K} \alpha_k \mathbf{E}^k

    Args:
        num_layers: :math:`K`.
        readout: "mean" for :math:`\alpha_k = 1 / (K + 1)`, "last" for :math:`\mathbf{E}^K` alone.
        layer_weights: :math:`\alpha_0 \dots \alpha_K`, in place of the mean.
        normalization: See :class:`~torchrec_gnn.nn.LightGCNConv`.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Whole = 3,
        readout: Literal["mean", "last"] = "mean",
        layer_weights: list[Real] | None = None,
        normalization: Normalization = "sqrt",
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, init)
        self.num_layers, self.vectors_per_node = num_layers, min(2 * num_layers, 3)
        self.vectors_to_embed = min(1 + num_layers, 3)
        self.layer_weights = _layer_weights(num_layers, readout, layer_weights)
        self.conv = LightGCNConv(normalization)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        if request.is_everything and not torch.is_grad_enabled():
            return Vectors(request, self._summed_as_they_come(graph), self.tables, self.tables)
        return self.vectors(request, self.layers(graph, request))

    def _summed_as_they_come(self, graph: Graph) -> Pair:
        """`read_out` of all `layers`, without holding them."""
        matrices = self.matrix(graph.to_users), self.matrix(graph.to_items)
        layer = self.tables
        totals = Pair(*(table * self.layer_weights[0] for table in layer))
        for weight in self.layer_weights[1:]:
            layer = Pair(
                *(self.step(matrices[side], layer[1 - side], None, None)[0] for side in (0, 1))
            )
            for total, own in zip(totals, layer, strict=True):
                total.add_(own, alpha=weight)
        return totals

    def vectors(self, request: Request, layers: list[Pair]) -> Vectors:
        parts = layers, self.layer_weights
        return Vectors(request, self.read_out(layers), layers[0], self.tables, layers=parts)

    def layers(self, graph: Graph | list[Graph], request: Request, noise: float = 0) -> list[Pair]:
        """The requested rows of each layer, from the tables on. Each may have its own graph."""
        if not self.num_layers:
            return [self.lookup(request)]
        graphs = graph if isinstance(graph, list) else [graph] * self.num_layers
        inputs, path = hops(self.tables, graphs, request)
        matrix = functools.cache(self.matrix)
        layers: dict[tuple[int, int], Tensor] = {}
        # Each table's signal bounces between the two sides without meeting the other's. Following
        # one to its end lets every product read what the last one left in the cache.
        for side, x in enumerate(inputs):
            for depth, hop in enumerate(path):
                other = 1 - side
                rows = hop.computed[other], hop.asked[side]
                x, layers[depth, side] = self.step(matrix(hop.edges[other]), x, *rows)
                x, side = perturb(x, noise), other
            layers[self.num_layers, side] = x
        return [Pair(layers[depth, 0], layers[depth, 1]) for depth in range(self.num_layers + 1)]

    def matrix(self, edges: Edges) -> SparseMatrix:
        return self.conv.matrix(edges, self.tables.user.dtype)

    def step(
        self, matrix: SparseMatrix, x: Tensor, rows: Tensor | None, taken: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The `rows` of the next layer, and the rows `taken` of this one."""
        return self.conv.send(matrix, x, rows, taken)

    def read_out(self, layers: list[Pair]) -> Pair:
        def total(side: tuple[Tensor, ...]) -> Tensor:
            terms = [term for term in zip(side, self.layer_weights, strict=True) if term[1]]
            result = terms[0][0] * terms[0][1]
            for layer, weight in terms[1:]:
                result = torch.add(result, layer, alpha=weight)
            return result

        return Pair(*map(total, zip(*layers, strict=True)))


def _layer_weights(num_layers: int, readout: str, given: list[float] | None) -> list[float]:
    if given is None:
        mean, last = [1 / (num_layers + 1)] * (num_layers + 1), [0.0] * num_layers + [1.0]
        return mean if readout == "mean" else last
    if readout == "last":
        raise OptionError("layer_weights cannot be combined with readout=last")
    if len(given) != num_layers + 1 or not any(given):
        raise OptionError(
            f"layer_weights={given}: should be {num_layers + 1} numbers, not all zero: "
            f"one for the tables and one for each of the {num_layers} layers"
        )
    return given
