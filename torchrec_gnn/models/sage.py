from typing import cast

from torch import nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init, TableRecommender
from torchrec_gnn.models.hops import hops
from torchrec_gnn.nn import GraphSAGEConv
from torchrec_gnn.ops import take
from torchrec_gnn.options import Count, checked


class SAGE(TableRecommender):
    """`GraphSAGE <https://arxiv.org/abs/1706.02216>`_ on the user-item graph: the last of a stack
    of :class:`~torchrec_gnn.nn.GraphSAGEConv` layers, each shared by users and items.

    Args:
        last_relu: With it, no score is negative.
    """

    vectors_to_embed = 3

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 2,
        last_relu: bool = True,
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, init)
        self.num_layers, self.vectors_per_node = num_layers, 2 * num_layers
        relus = [True] * (num_layers - 1) + [last_relu]
        self.convs = nn.ModuleList(GraphSAGEConv(embedding_dim, embedding_dim, r) for r in relus)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        (users, items), path = hops(self.tables, [graph] * len(self.convs), request)
        initial = Pair(*map(take, (users, items), path[0].asked))
        for conv, hop in zip(cast(list[GraphSAGEConv], self.convs), path, strict=True):
            users, items = (
                conv.convolve(items, users, hop.edges[0], hop.computed[0]),
                conv.convolve(users, items, hop.edges[1], hop.computed[1]),
            )
        return Vectors(request, Pair(users, items), initial, self.tables)
