"""What each layer of a model on the user-item graph computes: everything, or a batch's sample."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.batch import Fanout, Pair, Request
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.blocks import renumbered
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix, distinct_ids, take
from torchrec_gnn.ops.backend import can_read
from torchrec_gnn.ops.chance import chance_of, new_key

Sides = tuple[Tensor | None, Tensor | None]
"""For users and for items. None means all."""

ALL: Sides = None, None


class Hop(NamedTuple):
    """One layer. Its edges and positions refer to the nodes that it gets vectors for."""

    edges: tuple[Edges, Edges]
    """To users, and to items."""
    computed: Sides
    """Which of those nodes it gives new vectors, and in what order."""
    asked: Sides
    """Where the request's rows are among those nodes."""
    ids: Sides
    """Who the computed nodes are."""


def hops(tables: Pair, graphs: list[Graph], request: Request) -> tuple[Pair, list[Hop]]:
    """The first layer's input, and a hop over each graph. The last gives the request's rows."""
    asked = request.users, request.items
    if request.fanout is not None and not request.is_everything:
        ids, found = _sampled(graphs, asked, request.fanout)
        return Pair(*map(take, tables, ids)), found
    found = [Hop((graph.to_users, graph.to_items), ALL, asked, ALL) for graph in graphs]
    return tables, [*found[:-1], found[-1]._replace(computed=asked, ids=asked)]


class SampledEdges(Edges):
    """Some entries of `whole`, renumbered, and weighted so that a sum is unbiased.

    Args:
        ends: The ids of the targets and of the sources.
    """

    def __init__(
        self, pattern: Pattern, weight: Tensor, whole: Edges, ends: tuple[Tensor, Tensor]
    ) -> None:
        super().__init__(pattern, weight)
        self.whole, self.ends = whole, ends

    def target_degree(self, dtype: torch.dtype) -> Tensor:
        return take(self.whole.degree_powers(1, dtype), self.ends[0]).unsqueeze(1)

    def normalized(
        self, target: float, source: float, dtype: torch.dtype, added_degree: int = 0
    ) -> SparseMatrix:
        """By the whole graph's degrees."""
        assert self.weight is not None
        pattern, weight = self.pattern, self.weight.to(dtype)
        sides = (self.whole, target, pattern.row), (self.whole.reversed, source, pattern.col)
        for (edges, power, places), ids in zip(sides, self.ends, strict=True):
            if power:
                factors = edges.degree_powers(-power, dtype, added_degree)
                weight = weight * take(take(factors, ids), places)
        return SparseMatrix(pattern, weight)


def _sampled(graphs: list[Graph], asked: Sides, fanout: Fanout) -> tuple[Sides, list[Hop]]:
    """From the last layer back to the tables."""
    counts, device = graphs[0].to_users.pattern.shape, graphs[0].to_users.pattern.row.device
    wanted = [
        torch.arange(count, device=device) if own is None else own
        for own, count in zip(asked, counts, strict=True)
    ]
    targets, where = zip(*map(_distinct, wanted, counts), strict=True)
    found: list[Hop] = []
    for graph in reversed(graphs):
        whole = graph.to_users, graph.to_items
        drawn = [_draw(whole[side], targets[side], fanout, side) for side in (0, 1)]
        inputs, own, columns = zip(
            *(
                renumbered(targets[side], drawn[1 - side].sources, counts[side], _distinct)
                for side in (0, 1)
            ),
            strict=True,
        )
        edges = []
        for side, (owner, _, weight) in enumerate(drawn):
            ends = inputs[side], inputs[1 - side]
            pattern = Pattern.of_rows(
                take(own[side], owner), columns[1 - side], (len(ends[0]), len(ends[1]))
            )
            edges.append(SampledEdges(pattern, weight, whole[side], ends))
        where = tuple(map(take, own, where))
        computed, ids = (own, targets) if found else (where, wanted)
        found.insert(0, Hop((edges[0], edges[1]), computed, where, (ids[0], ids[1])))
        targets = inputs
    return (targets[0], targets[1]), found


def _distinct(ids: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Never padded, as the targets' order is the edges'."""
    return distinct_ids(ids, count) if can_read(ids) else ids.unique(return_inverse=True)


class Drawn(NamedTuple):
    """One value for each drawn edge."""

    owner: Tensor
    """Its target's position."""
    sources: Tensor
    weight: Tensor


def _draw(edges: Edges, targets: Tensor, fanout: Fanout, side: int) -> Drawn:
    """Evenly spaced neighbours from a random start, so that each is as likely and none repeats."""
    indptr, indices, order = edges.pattern.compressed
    degree = take(edges.pattern.row_lengths, targets)
    count = degree if fanout.limit is None else degree.clamp(max=fanout.limit)
    owner = torch.repeat_interleave(count)
    turn = torch.arange(len(owner), device=owner.device) - take(count.cumsum(0) - count, owner)
    start = (chance_of(targets, new_key(targets)) * degree) >> 32
    spaced = (turn * take(degree, owner) + take(start, owner)) // take(count, owner)
    entry = take(take(indptr, targets), owner) + spaced
    sources, weight = take(indices, entry).long(), torch.ones(len(entry), device=entry.device)
    if fanout.hidden is not None:
        ends, others = fanout.hidden[side], fanout.hidden[1 - side]
        near = take(torch.isin(targets, ends), owner).nonzero().squeeze(1)
        keys = targets[owner[near]] * edges.pattern.shape[1] + sources[near]
        cut = near[torch.isin(keys, ends * edges.pattern.shape[1] + others)]
        count = count - torch.bincount(owner[cut], minlength=len(targets))
        weight[cut] = 0
    weight *= take(degree / count.clamp(min=1), owner)
    if edges.weight is not None:
        weight = weight * take(edges.weight, take(order, entry))
    return Drawn(owner, sources, weight)
