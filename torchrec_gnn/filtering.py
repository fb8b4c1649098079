"""The arithmetic of graph filters and of the hybrid's scores, which serving runs without a model.

See `torchrec_gnn.models.filters` for the formulas.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.polynomial import chebyshev as series
from torch import Tensor

from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import Scorer, as_columns
from torchrec_gnn.ops import SparseMatrix, chebyshev, spmm, unit

Product = Callable[[SparseMatrix, Tensor], Tensor]

ORDER = 6
ROUNDING = 1e-5  # of a history's scores for its own items


def times_p(graph: Graph, x: Tensor, product: Product = spmm) -> Tensor:
    matrix = graph.to_users.normalized(0.5, 0.5, x.dtype)
    return product(matrix.transposed, product(matrix, x))


def item_degrees(graph: Graph, power: float, like: Tensor) -> Tensor:
    """[items, 1], raised to `power`. An item without training pairs gets 0."""
    degree = graph.to_items.target_degree(like.dtype)
    return torch.where(degree > 0, degree**power, 0)


def plateau(order: int, flatness: float) -> list[float]:
    """ChebyCF's weights. As in its authors' code, the curve is read, rounded, at other points than
    it is fitted.
    """
    read_at = series.chebpts2(order + 1).round(3)
    values = ((1 - np.sign(read_at) * abs(read_at) ** flatness) / 2).round(3)
    return series.chebfit(series.chebpts1(order + 1), values, order).tolist()


def filtered(
    graph: Graph,
    histories: SparseMatrix,
    linear: list[float],
    ideal: list[float],
    powers: tuple[float, float],
    basis: Tensor,
    answers: Tensor | None = None,
    product: Product = spmm,
) -> Tensor:
    """The scores of a `GraphFilter` with these attributes."""

    def scaled(power: float) -> SparseMatrix:
        factors = item_degrees(graph, -power, basis)[histories.pattern.col, 0]
        return SparseMatrix(histories.pattern, histories.weight * factors)

    own, other = (item_degrees(graph, power, basis) for power in powers)
    columns = as_columns(scaled(powers[0]))
    scores = chebyshev(partial(times_p, graph, product=product), linear, columns).mul_(own)
    if basis.numel():
        low = spmm(scaled(powers[1]), basis).T
        if answers is not None and answers.numel():
            scores.addmm_(answers, low)
        else:
            scores.addcmul_(basis @ low, other, value=ideal[0])
    return scores.T.contiguous()


class Shape(NamedTuple):
    """ChebyCF's options, at `ORDER`."""

    degree_power: float
    flatness: float
    rank: float
    ideal_weight: float

    def linear(self, graph: Graph, basis: Tensor) -> Scorer:
        terms = plateau(ORDER, self.flatness), [self.ideal_weight], (self.degree_power,) * 2
        basis = basis[:, : int(self.rank)].contiguous()
        return lambda histories: filtered(graph, histories, *terms, basis)

    def scorer(self, graph: Graph, basis: Tensor) -> Scorer:
        """With each history's best new item at 1, so that one weight suits long and short ones."""
        linear = self.linear(graph, basis)

        def scores(histories: SparseMatrix) -> Tensor:
            found = linear(histories)
            return found.div_(best_new(found, histories))

        return scores


def best_new(scores: Tensor, histories: SparseMatrix) -> Tensor:
    """[histories, 1]: the highest of the `scores`, once it has set a history's own items to 0."""
    own = histories.pattern.row, histories.pattern.col
    size = scores.new_zeros(len(scores)).index_add_(0, own[0], scores[own].abs())
    scores[own] = 0
    # A history that leads nowhere leaves only rounding errors, which must stay small.
    return torch.maximum(scores.amax(1), ROUNDING * size + 1e-30).unsqueeze(1)


class Mixture(NamedTuple):
    """What the hybrid scores by, besides its items' vectors."""

    sent: Tensor
    """[items, width]: what each item adds to the vector of a user who has it."""
    offsets: Tensor
    basis: Tensor
    shape: Tensor
    weights: Tensor
    """Of the cosine and of the filter."""

    def scorer(self, items: Tensor, graph: Graph) -> Scorer:
        device = graph.interactions.row.device
        items, sent, offsets, basis = (part.to(device) for part in (items, *self[:3]))
        of_cosine, of_filter = self.weights.tolist()
        keys = torch.column_stack([of_cosine * items[:, :-1], offsets])
        return MixedScorer(sent, keys, Shape(*self.shape.tolist()).linear(graph, basis), of_filter)


@dataclass(frozen=True)
class MixedScorer:
    """The hybrid's `Scorer`, in the pieces that explain a score."""

    sent: Tensor
    keys: Tensor
    """The items' weighted vectors, and in the last column their own terms."""
    linear: Scorer
    of_filter: float

    def __call__(self, histories: SparseMatrix) -> Tensor:
        users = F.pad(unit(spmm(histories, self.sent)), (0, 1), value=1)
        found = self.linear(histories)
        found.div_(best_new(found, histories))
        return found.addmm_(users, self.keys.T, beta=self.of_filter)
