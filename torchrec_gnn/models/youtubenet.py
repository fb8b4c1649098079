from torch import nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import GraphRecommender, Init, check_num_items, reset_table
from torchrec_gnn.models.history import histories
from torchrec_gnn.ops import take
from torchrec_gnn.options import Count, checked


class YouTubeNet(GraphRecommender):
    """A user is the mean of their items' vectors, after Covington et al. (RecSys 2016).

    Nothing is learnt per user, so it runs on a graph with any users.

    Args:
        max_history: The most items that count per user.
    """

    @checked
    def __init__(
        self,
        num_items: Count,
        embedding_dim: Count = 64,
        max_history: Count | None = 500,
        init: Init = "xavier",
    ) -> None:
        super().__init__()
        self.num_items, self.max_history, self.init = num_items, max_history, init
        self.item_embedding = nn.Embedding(num_items, embedding_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_table(self.item_embedding.weight, self.init)

    check = check_num_items

    def encode(self, graph: Graph, request: Request) -> Vectors:
        table = self.item_embedding.weight
        users = self.pool_history(table, histories(graph, request, self.max_history))
        rows = Pair(users, take(table, request.items))
        return Vectors(request, final=rows, initial=rows, tables=(table,))
