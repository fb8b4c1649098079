from typing import cast

from torch import nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init, TableRecommender
from torchrec_gnn.nn import GraphSAGEConv
from torchrec_gnn.options import Count, checked


class SAGE(TableRecommender):
    """`GraphSAGE <https://arxiv.org/abs/1706.02216>`_ on the user-item graph: the last of a stack
    of :class:`~torchrec_gnn.nn.GraphSAGEConv` layers, each shared by users and items.

    Args:
        last_relu: With it, no score is negative.
    """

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
        relus = [True] * (num_layers - 1) + [last_relu]
        self.convs = nn.ModuleList(GraphSAGEConv(embedding_dim, embedding_dim, r) for r in relus)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        users, items = self.tables
        convs = cast(list[GraphSAGEConv], list(self.convs))
        for conv in convs:
            needed = request if conv is convs[-1] else Request()
            users, items = (
                conv.convolve(items, users, graph.to_users, needed.users),
                conv.convolve(users, items, graph.to_items, needed.items),
            )
        return Vectors(request, Pair(users, items), self.lookup(request), self.tables)
