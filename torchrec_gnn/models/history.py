"""Users' histories as edges, so that none is padded to the length of another."""

from collections.abc import Iterator

import torch
from torch import Tensor

from torchrec_gnn.batch import Request
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import Edges, Pattern, take
from torchrec_gnn.ops.backend import can_read

MAX_BLOCK_EDGES = 2**19


def histories(graph: Graph, request: Request, limit: int | None = None) -> Edges:
    """From items to the requested users, less the positive that each is to predict.

    A user with more than `limit` items keeps a fixed, arbitrary `limit` of them.
    """
    edges = graph.to_users if limit is None else _at_most(graph.to_users, limit)
    if request.users is None:
        return edges
    _, items, order = edges.pattern.compressed
    batch, total = request.batch, None
    if not can_read(items) and batch and batch.degree_sum and len(batch) == len(request.users):
        total = min(batch.degree_sum, len(batch) * (limit or batch.degree_sum))
    owner, entry = edges.pattern.entries_of(request.users, total)
    # What is left out keeps its place with a weight of 0, so that no size depends on the data.
    weight = entry >= 0
    if total is not None:  # any entry will do, but the same for all would make a hub
        entry = entry.where(weight, torch.arange(total, device=entry.device) % len(items))
    items = take(items, entry).long()
    if request.positives is not None:
        weight &= items != take(request.positives, owner)
    if edges.weight is not None:
        weight = weight * take(edges.weight, order[entry])
    return Edges(Pattern.of_rows(owner, items, (len(request.users), graph.num_items)), weight)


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
