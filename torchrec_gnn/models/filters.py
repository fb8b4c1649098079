r"""Graph filters: a polynomial of the item-item matrix, and its leading eigenvectors.

Throughout, :math:`\tilde R = D_U^{-1/2} R D_I^{-1/2}`, :math:`P = \tilde R^\top \tilde R`, and
:math:`V` holds the `rank` leading eigenvectors of :math:`P`.
"""

import math
from functools import partial
from typing import Literal

import torch
from numpy.polynomial import Chebyshev, Polynomial
from torch import Tensor

from torchrec_gnn.filtering import filtered, item_degrees, plateau, times_p
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.training_free import TrainingFree
from torchrec_gnn.ops import SparseMatrix, chebyshev, leading_eigenvectors
from torchrec_gnn.options import Count, NonNegative, Positive, Real, Whole, checked

Rank = Whole | Literal["auto"]

P = Polynomial([0, 1])
ITEMS_PER_EIGENVECTOR = 40


class GraphFilter(TrainingFree):
    r""":math:`r D_I^{-a} f(P) D_I^a + r D_I^{-b} V V^\top D_I^b \, g(P)`, for a history :math:`r`.

    Args:
        linear: :math:`f`, as weights of :math:`T_k(I - 2P)`.
        ideal: :math:`g`, likewise.
        powers: :math:`a` and :math:`b`.
    """

    is_linear = True
    basis: Tensor
    answers: Tensor

    def __init__(
        self,
        num_items: int,
        rank: int,
        linear: list[float],
        ideal: list[float],
        powers: tuple[float, float],
    ) -> None:
        super().__init__(num_items)
        self.linear, self.ideal, self.powers = linear, ideal, powers
        rank = min(rank, num_items) if any(ideal) else 0
        self.register_buffer("basis", torch.zeros(num_items, rank))
        # Unless g is a constant, the right-hand factor is worth keeping too.
        self.register_buffer("answers", torch.zeros(num_items, rank if len(ideal) > 1 else 0))

    @torch.no_grad()
    def start_from(self, graph: Graph) -> None:
        operator = partial(times_p, graph, product=self._product)
        if self.basis.numel():
            leading_eigenvectors(operator, self.basis)
        if self.answers.numel():
            scaled = self.basis * item_degrees(graph, self.powers[1], self.basis)
            self.answers.copy_(chebyshev(operator, self.ideal, scaled))

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        terms = self.linear, self.ideal, self.powers
        return filtered(graph, histories, *terms, self.basis, self.answers, self._product)

    def _product(self, matrix: SparseMatrix, x: Tensor) -> Tensor:
        return self.send(matrix, x)[0]


class GFCF(GraphFilter):
    r"""`GF-CF <https://arxiv.org/abs/2108.07567>`_:
    :math:`r P + \alpha \, r D_I^{-1/2} V V^\top D_I^{1/2}`, with `ideal_weight` for :math:`\alpha`.
    """

    @checked
    def __init__(
        self, num_items: Count, rank: Rank = "auto", ideal_weight: NonNegative = 0.3
    ) -> None:
        super().__init__(
            num_items,
            _rank(rank, num_items, 256),
            _weights(_as_series(P)),
            [ideal_weight],
            (0, 0.5),
        )


class BSPM(GraphFilter):
    r"""`BSPM <https://arxiv.org/abs/2211.09324>`_: GF-CF's scores, sharpened by :math:`x' = -xP`.

    Args:
        time: How long to sharpen, in `steps` of the `solver`.
        merge: "early" sharpens the low-rank term too, and "late" adds it afterwards.
        residual: Averages the result with :math:`r P`.
    """

    @checked
    def __init__(
        self,
        num_items: Count,
        rank: Rank = "auto",
        ideal_weight: NonNegative = 0.2,
        time: NonNegative = 2.5,
        steps: Count = 1,
        solver: Literal["euler", "rk4"] = "rk4",
        merge: Literal["early", "late"] = "early",
        residual: bool = False,
    ) -> None:
        # On a linear equation, a solver's step is the start of the exponential's Taylor series.
        terms = range(2 if solver == "euler" else 5)
        step = Polynomial([(-time / steps) ** n / math.factorial(n) for n in terms])
        sharpen, share = (
            math.prod([_as_series(step)] * steps, start=Chebyshev([1])),
            1 / (1 + residual),
        )
        linear = share * _as_series(P) * (sharpen + int(residual))
        ideal = _weights(share * ideal_weight * sharpen) if merge == "early" else [ideal_weight]
        super().__init__(num_items, _rank(rank, num_items, 448), _weights(linear), ideal, (0, 0.5))


class ChebyCF(GraphFilter):
    r"""`ChebyCF <https://arxiv.org/abs/2505.00552>`_:
    :math:`r D_I^{-\beta} (\sum_k c_k T_k(I - 2P) + \alpha V V^\top) D_I^\beta`.

    Args:
        ideal_weight: :math:`\alpha`.
        order: The polynomial's.
        flatness: :math:`\phi`, of the plateau that it interpolates.
        degree_power: :math:`\beta`.
    """

    @checked
    def __init__(
        self,
        num_items: Count,
        rank: Rank = "auto",
        ideal_weight: NonNegative = 0.2,
        order: Count = 8,
        flatness: Positive = 1.5,
        degree_power: Real = 0.4,
    ) -> None:
        super().__init__(
            num_items,
            _rank(rank, num_items, 512),
            plateau(order, flatness),
            [ideal_weight],
            (degree_power, degree_power),
        )


def _rank(rank: Rank, num_items: int, papers: int) -> int:
    """Too many eigenvectors for a catalogue only give each history back."""
    return min(papers, 1 + num_items // ITEMS_PER_EIGENVECTOR) if rank == "auto" else rank


def _as_series(polynomial: Polynomial) -> Chebyshev:
    """In I − 2P. Powers of P itself would cancel each other in float32."""
    return polynomial(Chebyshev([0.5, -0.5]))


def _weights(polynomial: Chebyshev) -> list[float]:
    return polynomial.coef.astype(float).tolist()
