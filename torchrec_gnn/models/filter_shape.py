"""The choice among many ChebyCF filters, for little more than the cost of a few."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from torchrec_gnn.filtering import ORDER, Shape, item_degrees, plateau, times_p
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import as_columns
from torchrec_gnn.models.candidates import Candidates
from torchrec_gnn.ops import SparseMatrix, chebyshev, sampled_scores, spmm

DEGREE_POWERS, FLATNESSES, IDEAL_WEIGHTS = (0.0, 0.2, 0.4), (1.0, 1.5, 3.0), (0.2, 0.6, 2.0)
FIRST_RANK = 16


def best_shape(graph: Graph, basis: Tensor, candidates: Candidates) -> Shape:
    """The best alone. The best in the mix is a sharper one, which does worse on later pairs."""
    shapes = (
        scored for power in DEGREE_POWERS for scored in shapes_of(power, graph, basis, candidates)
    )
    return max(shapes, key=lambda scored: candidates.quality(scored[1]))[0]


def shapes_of(
    power: float, graph: Graph, basis: Tensor, candidates: Candidates
) -> Iterator[tuple[Shape, Tensor]]:
    """Each shape with this degree power, and its scores for the candidates."""
    doubling = (FIRST_RANK << times for times in range(basis.size(1).bit_length()))
    ranks = sorted({min(rank, basis.size(1)) for rank in doubling})
    bases, operator = (
        [basis[:, :rank].contiguous() for rank in ranks],
        partial(times_p, graph),
    )
    down, up = (item_degrees(graph, sign * power, basis)[:, 0] for sign in (-1, 1))

    def parts(histories: SparseMatrix, items: Tensor) -> Tensor:
        """A filter is a weighted sum of these. T₀ is left out, as it adds only to seen items."""
        scaled = SparseMatrix(histories.pattern, histories.weight * down[histories.pattern.col])
        found, before, last = [], None, as_columns(scaled)
        for _ in range(ORDER):
            turned = chebyshev(operator, [0, 1], last)
            before, last = last, turned if before is None else 2 * turned - before
            found.append(last.gather(0, items.T).T)
        found += [sampled_scores(spmm(scaled, own), own, items) for own in bases]
        return torch.stack(found, dim=2) * up[items].unsqueeze(2)

    terms, lows = candidates.scored_by(parts).split([ORDER, len(ranks)], dim=2)
    for flatness in FLATNESSES:
        linear = terms @ terms.new_tensor(plateau(ORDER, flatness)[1:])
        yield Shape(power, flatness, 0, 0), linear
        for (rank, low), weight in itertools.product(
            zip(ranks, lows.unbind(2), strict=True), IDEAL_WEIGHTS
        ):
            yield Shape(power, flatness, rank, weight), linear + weight * low
