"""Users' histories as edges, so that none is padded to the length of another."""

from collections.abc import Iterator

import torch
from torch import Tensor

from torchrec_gnn.batch import Request
from torchrec_gnn.graph import Graph
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern, take

MAX_BLOCK_EDGES = 2**19


def histories(graph: Graph, request: Request, limit: int | None = None) -> Edges:
    """From items to the requested users, less the positive that each is to predict.

    A user with more than `limit` items keeps a fixed, arbitrary `limit` of them.
    """
    edges = graph.to_users if limit is None else _at_most(graph.to_users, limit)
    if request.users is None:
        return edges
    _, items, order = edges.pattern.compressed
    owner, entry = edges.pattern.entries_of(request.users)
    if request.positives is not None:
        kept = (take(items, entry) != take(request.positives, owner)).nonzero().squeeze(1)
        owner, entry = take(owner, kept), take(entry, kept)
    pattern = Pattern(owner, take(items, entry).long(), (len(request.users), graph.num_items))
    return Edges(pattern, None if edges.weight is None else take(edges.weight, order[entry]))


def user_blocks(graph: Graph) -> Iterator[Tensor]:
    """All users, in runs with a bounded number of edges."""
    block = graph.to_users.pattern.row_lengths.cumsum(0) // MAX_BLOCK_EDGES
    sizes = block.unique_consecutive(return_counts=True)[1].tolist()
    yield from torch.arange(graph.num_users, device=block.device).split(sizes)


def _at_most(edges: Edges, limit: int) -> Edges:
    whole = edges.pattern

    def choose() -> tuple[Pattern, Tensor]:
        # Pairs carry no time, so "the latest" is unknown. A hash favours no part of the catalogue.
        scrambled = whole.row * whole.shape[1] + whole.col
        for _ in range(3):
            scrambled = (scrambled ^ (scrambled >> 15)) % 2**31 * 2_654_435_761 % 2**31
        order = (whole.row * 2**31 + scrambled).argsort(stable=True)
        rank = (
            torch.arange(len(whole), device=order.device)
            - whole.compressed.indptr[whole.row[order]]
        )
        kept = order[rank < limit].sort().values
        return Pattern(whole.row[kept], whole.col[kept], whole.shape), kept

    pattern, kept = whole.memo(("at_most", limit), choose)
    return Edges(pattern, None if edges.weight is None else take(edges.weight, kept))
