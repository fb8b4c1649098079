"""The training graph, as models, samplers and losses read it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix

if TYPE_CHECKING:  # PyG takes seconds to import, and serving does without
    from torch_geometric.data import HeteroData
    from torch_geometric.typing import EdgeType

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
        self._sparse_features: dict[torch.dtype, SparseMatrix] = {}

    @staticmethod
    def of(
        data: HeteroData | Graph,
        edge_type: EdgeType | None = None,
        user_type: str | None = None,
        num_items: int | None = None,
    ) -> Graph:
        """Finds the user-item edges. The other arguments settle what the types' names do not."""
        if isinstance(data, Graph):
            return data
        from torchrec_gnn.nn.edges import edges_of

        edge_type, user, item = find_edges(data, edge_type, user_type, num_items)
        store = data[edge_type]
        shape = _count(data, edge_type[2]), _count(data, edge_type[0])
        edges = edges_of(_adjacency(store, edge_type), store.get("edge_weight"), shape)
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
    def interaction_weights(self) -> Tensor | None:
        """For each of `interactions`, if the edges have weights."""
        edges, weight = self.to_users.pattern, self.to_users.weight
        if weight is None or self.interactions is edges:
            return weight
        pair = (edges.row * self.num_items + edges.col).unique(return_inverse=True)[1]
        return weight.new_zeros(len(self.interactions)).index_add_(0, pair, weight)

    def sparse_features(self, dtype: torch.dtype) -> SparseMatrix:
        """`item_features`, which must be sparse, as products take them."""
        if dtype not in self._sparse_features:
            from torchrec_gnn.nn.edges import edges_of

            x = self.item_features
            assert x is not None
            entries = edges_of(x, None, (x.size(0), x.size(1)))
            self._sparse_features[dtype] = entries.normalized(0, 0, dtype)
        return self._sparse_features[dtype]

    @property
    def user_degree(self) -> Tensor:
        return self.interactions.row_lengths

    @property
    def item_degree(self) -> Tensor:
        return self.interactions.transposed.row_lengths


def find_edges(
    data: HeteroData,
    edge_type: EdgeType | None = None,
    user_type: str | None = None,
    num_items: int | None = None,
) -> tuple[EdgeType, str, str]:
    """The type of the edges to read, of the users and of the items."""
    from torch_geometric.data import HeteroData

    if not isinstance(data, HeteroData):
        raise InputError(f"expected a HeteroData of users and items, got {type(data).__name__}")
    if edge_type is not None and edge_type not in data.edge_types:
        raise InputError(f"the graph has no edge type {edge_type}, only {data.edge_types}")
    candidates = [edge_type] if edge_type else _between_users_and_items(data.edge_types)
    user, item = _sides(data, candidates, user_type, num_items)
    edge_type, *others = [edge for edge in candidates if edge[0] == user] or candidates
    if others:
        raise _ambiguous(f"which of {candidates} to use")
    return edge_type, user, item


def _between_users_and_items(edge_types: list[EdgeType]) -> list[EdgeType]:
    """Goes by end points, since relation names vary."""
    candidates = [edge for edge in edge_types if edge[0] != edge[2]]
    for names in USER_NAMES, ITEM_NAMES:
        named = [edge for edge in candidates if {edge[0].lower(), edge[2].lower()} & set(names)]
        candidates = named or candidates
    if len({frozenset((edge[0], edge[2])) for edge in candidates}) != 1:
        raise _ambiguous(f"which of {edge_types} joins users and items")
    return candidates


def _sides(
    data: HeteroData, edge_types: list[EdgeType], user_type: str | None, num_items: int | None
) -> tuple[str, str]:
    """(user type, item type), by the first sign that tells the two apart."""
    one, _, other = edge_types[0]
    if user_type not in (None, one, other):
        raise InputError(f"user_type={user_type!r} is neither end of {edge_types[0]}")
    sources = {edge[0] for edge in edge_types if not edge[1].startswith("rev_")}
    signs: list[Callable[[str, str], bool]] = [
        lambda user, item: user == user_type,
        lambda user, item: user.lower() in USER_NAMES or item.lower() in ITEM_NAMES,
        lambda user, item: _count(data, item) == num_items,
        lambda user, item: user in sources,
    ]
    for fits in signs:
        if fits(one, other) != fits(other, one):
            return (one, other) if fits(one, other) else (other, one)
    raise _ambiguous(f"whether {one!r} or {other!r} is the users")


def _ambiguous(question: str) -> InputError:
    return InputError(
        f"cannot tell {question}; in place of the data, pass "
        "torchrec_gnn.graph.Graph.of(data, edge_type, user_type)"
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
