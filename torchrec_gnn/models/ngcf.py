import functools
from typing import Literal, cast

import torch
from torch import Tensor, nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init, TableRecommender
from torchrec_gnn.models.hops import ALL, hops
from torchrec_gnn.nn.ngcf_conv import Activation, Adjacency, Neighborhood, NGCFConv
from torchrec_gnn.ops import Dropout, Edges, SparseMatrix, dropout, take, unit
from torchrec_gnn.options import Count, Fraction, checked


class NGCF(TableRecommender):
    """`NGCF <https://arxiv.org/abs/1905.08108>`_: the tables joined with each of a stack of
    :class:`~torchrec_gnn.nn.NGCFConv` layers, each shared by users and items.

    Args:
        form: "code" is what gave the published figures, and also scales each layer to unit length
            before joining. "paper" is the paper's equations.
        adjacency: Overrules the form's.
        activation: Overrules the form's; "none" is the ablation NGCF-n.
        transform: False is the ablation NGCF-f.
        readout: Concatenate the layers, or sum them.
        message_dropout: On each layer's output.
        node_dropout: Drops entries of the adjacency in the code's form, and all of a node's
            outgoing messages in the paper's. One draw serves all layers of a step.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 3,
        form: Literal["code", "paper"] = "code",
        adjacency: Adjacency | None = None,
        activation: Activation | None = None,
        transform: bool = True,
        readout: Literal["concat", "sum"] = "concat",
        message_dropout: Fraction = 0.1,
        node_dropout: Fraction = 0.0,
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, init)
        self.num_layers, self.vectors_per_node = num_layers, 6 * num_layers - 4
        self.vectors_to_embed = 2 * num_layers + 2
        self.as_code, self.readout = form == "code", readout
        self.message_dropout, self.node_dropout = Dropout(message_dropout), node_dropout
        adjacency = adjacency or ("mean" if self.as_code else "symmetric")
        activation = activation or ("separate" if self.as_code else "joint")
        self.convs = nn.ModuleList(
            NGCFConv(embedding_dim, embedding_dim, adjacency, activation, self.as_code, transform)
            for _ in range(num_layers)
        )

    def encode(self, graph: Graph, request: Request) -> Vectors:
        convs = cast(list[NGCFConv], list(self.convs))
        (users, items), path = hops(self.tables, [graph] * len(convs), request)
        around = functools.cache(functools.partial(self._around, convs[0]))
        layers = [Pair(*map(take, (users, items), path[0].asked))]
        for conv, hop, asked in zip(convs, path, [*(h.asked for h in path[1:]), ALL], strict=True):
            users, items = (
                conv.convolve(items, users, around(hop.edges[0]), hop.computed[0]),
                conv.convolve(users, items, around(hop.edges[1]), hop.computed[1]),
            )
            users, items = map(self.message_dropout, (users, items), hop.ids)
            rows = map(take, (users, items), asked)
            layers.append(Pair(*map(unit, rows)) if self.as_code else Pair(*rows))
        final = Pair(*(self._read_out(side) for side in zip(*layers, strict=True)))
        return Vectors(request, final, layers[0], self.tables)

    def _around(self, conv: NGCFConv, edges: Edges) -> Neighborhood:
        matrix, loops = conv.neighborhood(edges, self.tables.user.dtype)
        if not (self.training and self.node_dropout):
            return Neighborhood(matrix, loops)
        if self.as_code:
            weight = dropout(matrix.weight, self.node_dropout)
            loops = None if loops is None else dropout(loops, self.node_dropout)
        else:
            speaks = dropout(matrix.weight.new_ones(matrix.shape[1]), self.node_dropout)
            weight = matrix.weight * take(speaks, matrix.pattern.col)
        return Neighborhood(SparseMatrix(matrix.pattern, weight), loops)

    def _read_out(self, layers: tuple[Tensor, ...]) -> Tensor:
        return torch.cat(layers, dim=1) if self.readout == "concat" else torch.stack(layers).sum(0)
