"""The training graph, as models, samplers and losses read it."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from torchrec_gnn.errors import InputError
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern

USER_NAMES = ("user", "users", "customer", "customers")
ITEM_NAMES = ("item", "items")


class Graph:
    """A view of the user-item edges in a `HeteroData`. One direction is enough.

    The items' `x`, if they have one, is their content features.
    """

    def __init__(self, to_users: Edges, item_features: Tensor | None = None) -> None:
        self.to_users, self.to_items = to_users, to_users.reversed
        self.num_users, self.num_items = to_users.pattern.shape
        self.item_features = item_features

    @staticmethod
    def of(data: HeteroData | Graph, edge_type: EdgeType | None = None) -> Graph:
        """`edge_type` leads from users to items. It is needed only where that is ambiguous."""
        if isinstance(data, Graph):
            return data
        if not isinstance(data, HeteroData):
            raise InputError(f"expected a HeteroData of users and items, got {type(data).__name__}")
        if edge_type is None:
            user, item, edge_type = _find_interactions(data.edge_types)
        elif edge_type in data.edge_types:
            user, _, item = edge_type
        else:
            raise InputError(f"the graph has no edge type {edge_type}, only {data.edge_types}")
        store = data[edge_type]
        shape = _count(data, edge_type[2]), _count(data, edge_type[0])
        edges = Edges.of(_adjacency(store, edge_type), store.get("edge_weight"), shape)
        return Graph(edges if edge_type[2] == user else edges.reversed, data[item].get("x"))

    @property
    def interactions(self) -> Pattern:
        """Users × items, each pair once."""
        pattern = self.to_users.pattern

        def distinct() -> Pattern | None:
            keys = (pattern.row * self.num_items + pattern.col).unique()
            if len(keys) == len(pattern):
                return None
            return Pattern(keys // self.num_items, keys % self.num_items, pattern.shape)

        return pattern.memo("distinct", distinct) or pattern

    @property
    def user_degree(self) -> Tensor:
        return self.interactions.row_lengths

    @property
    def item_degree(self) -> Tensor:
        return self.interactions.transposed.row_lengths


def _find_interactions(edge_types: list[EdgeType]) -> tuple[str, str, EdgeType]:
    """(user type, item type, edge type), going by end points since relation names vary."""
    candidates = [edge for edge in edge_types if edge[0] != edge[2]]
    for names in USER_NAMES, ITEM_NAMES:
        named = [edge for edge in candidates if {edge[0].lower(), edge[2].lower()} & set(names)]
        candidates = named or candidates
    if len({frozenset((edge[0], edge[2])) for edge in candidates}) == 1:
        user, _, item = min(candidates, key=lambda edge: edge[1].startswith("rev_"))
        if item.lower() in USER_NAMES or user.lower() in ITEM_NAMES:
            user, item = item, user
        candidates = [edge for edge in candidates if edge[0] == user] or candidates
        if len(candidates) == 1:
            return user, item, candidates[0]
    raise InputError(
        f"cannot tell which of the edge types {edge_types} leads from users to items; "
        "pass torchrec_gnn.graph.Graph.of(data, edge_type) in place of the data"
    )


def _count(data: HeteroData, node_type: str) -> int:
    count = data[node_type].num_nodes if node_type in data.node_types else None
    if count is None:
        raise InputError(f"set data[{node_type!r}].num_nodes")
    return int(count)


def _adjacency(store: Any, edge_type: EdgeType) -> Any:
    for key in "edge_index", "adj_t":
        if key in store:
            return store[key]
    raise InputError(f"the edge type {edge_type} has neither edge_index nor adj_t")
