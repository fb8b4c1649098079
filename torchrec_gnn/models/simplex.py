import torch
from torch import Tensor, nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init, TableRecommender, reset_table
from torchrec_gnn.models.history import histories, user_blocks
from torchrec_gnn.nn.simplex_conv import Pooling, SimpleXConv
from torchrec_gnn.ops import Edges, Pattern, distinct_ids, take
from torchrec_gnn.options import Count, UpToOne, checked


class SimpleX(TableRecommender):
    """`SimpleX <https://arxiv.org/abs/2109.12613>`_: a user's own vector mixed with their pooled
    history by :class:`~torchrec_gnn.nn.SimpleXConv`. Training leaves a row's positive out.

    Args:
        gate: The share of the user's own vector: 1 is MF, and 0 the history alone.
        bias: Add a user's, an item's and a global bias to each score.
        max_history: The most items that count per user.
        history_table: Pool vectors from a table of their own, not from the items'.
        attend_to_padding: As the authors' code does: each history is as if padded to the longest,
            and the padding takes a share of the attention.
    """

    rows = TableRecommender.rows | {
        "extra.history": "item",
        "extra.user_bias": "user",
        "extra.item_bias": "item",
    }

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        pooling: Pooling = "mean",
        gate: UpToOne = 0.5,
        bias: bool = False,
        max_history: Count | None = 500,
        history_table: bool = False,
        attend_to_padding: bool = False,
        init: Init = "xavier",
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, init)
        self.max_history, self.attend_to_padding = max_history, attend_to_padding
        self.conv = SimpleXConv(embedding_dim, pooling, gate)
        shapes = {"history": (num_items, embedding_dim)} if history_table else {}
        shapes |= {"user_bias": (num_users, 1), "item_bias": (num_items, 1)} if bias else {}
        self.extra = nn.ParameterDict({name: torch.empty(shape) for name, shape in shapes.items()})
        self.global_bias = nn.Parameter(torch.empty(())) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for table in self.extra.values():
            reset_table(table, self.init)
        if self.global_bias is not None:
            nn.init.zeros_(self.global_bias)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        own = self.lookup(request)
        if self.conv.gate == 1:
            users = own.user
        elif request.users is None and self.conv.pooling != "mean":
            # Attention holds a vector per edge, so all users at once could take a lot of memory.
            blocks = user_blocks(graph)
            users = torch.cat([self._mix(graph, Request(b), take(own.user, b)) for b in blocks])
        else:
            users = self._mix(graph, request, own.user)
        tables = (*self.tables, *self.extra.values())
        return Vectors(request, Pair(users, own.item), own, tables, self._bias(request))

    def _mix(self, graph: Graph, request: Request, users: Tensor) -> Tensor:
        edges = histories(graph, request, self.max_history)
        items = self.extra.get("history", self.tables.item)
        if self.conv.pooling == "mean":
            return self.conv.convolve(items, users, edges)
        used, position = distinct_ids(edges.pattern.col, len(items))  # only these need keys
        pattern = Pattern.of_rows(edges.pattern.row, position, (len(users), len(used)))
        edges = Edges(pattern, edges.weight)
        return self.conv.convolve(take(items, used), users, edges, self._padded_length(graph))

    def _padded_length(self, graph: Graph) -> int | None:
        if not self.attend_to_padding:
            return None
        pattern = graph.to_users.pattern
        longest = pattern.memo("longest", lambda: int(pattern.row_lengths.max()))
        return min(longest, self.max_history or longest)

    def _bias(self, request: Request) -> Pair | None:
        if self.global_bias is None:
            return None
        users = take(self.extra["user_bias"], request.users).squeeze(1) + self.global_bias
        return Pair(users, take(self.extra["item_bias"], request.items).squeeze(1))
