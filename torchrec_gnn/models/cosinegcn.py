import logging
import math
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.filtering import times_p
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init
from torchrec_gnn.models.candidates import Candidates
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.ops import Pattern, leading_eigenvectors, sampled_scores, spmm, take, unit
from torchrec_gnn.options import Count, Fraction, NonNegative, checked

log = logging.getLogger(__name__)

Width = Annotated[Count, Field(ge=2)]

UNTUNED_PRIOR = 0.1, 0.0
MIN_USERS_TO_TUNE = 100
# Crowding is read off a softmax like the one that training leaves, for a sample of the users.
SHARPNESS, DEGREE_POWER, CROWD = 8.0, 0.6, 8000
MAX_BLOCK_SCORES = 2**22


class CosineGCN(LightGCN):
    r"""LightGCN on the unit sphere, started from the graph's spectrum, with popularity put back.

    .. math::
        \mathbf{Z} = \frac1K \sum_{k=1}^{K} \mathbf{E}^k \qquad
        s(u, i) = \cos(\mathbf{z}_u, \mathbf{z}_i) + \beta \ln d_i + \gamma \ln c_i

    Training sees :math:`\mathbf{Z}`. In evaluation mode the vectors' inner products are :math:`s`,
    and a run chooses :math:`\beta` and :math:`\gamma` on its hold-out. :math:`c` is an item's
    crowding: how much of all users' attention its place on the sphere alone would draw.

    Args:
        embedding_dim: The width of those vectors. The last column holds the items' own terms.
        spectral_init: The size of the leading singular vectors that are added to the random start.
        drift: How far the tuned scores lean towards popularity, since what users do next is less
            like their history than a random hold-out of it is.
    """

    fitted: ClassVar[tuple[str, ...]] = "prior", "log_crowding"
    own_columns = 1
    prior: Tensor
    """β and γ."""
    log_crowding: Tensor

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Width = 64,
        num_layers: Count = 2,
        init: Init = 0.1,
        spectral_init: NonNegative = 0.1,
        drift: Fraction = 0.15,
    ) -> None:
        weights = [0.0] + [1 / num_layers] * num_layers
        super().__init__(
            num_users, num_items, embedding_dim - 1, num_layers, layer_weights=weights, init=init
        )
        self.embedding_dim, self.spectral_init, self.drift = embedding_dim, spectral_init, drift
        self.register_buffer("prior", torch.tensor(UNTUNED_PRIOR))
        self.register_buffer("log_crowding", torch.zeros(num_items))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.prior.copy_(torch.tensor(UNTUNED_PRIOR))
        self.log_crowding.zero_()

    def start_from(self, graph: Graph) -> None:
        if self.spectral_init:
            self.add_spectrum(graph, self.eigenvectors(graph))

    @torch.no_grad()
    def eigenvectors(self, graph: Graph) -> Tensor:
        out = self.tables.item.new_empty(graph.num_items, min(self.embedding_dim, graph.num_items))
        return leading_eigenvectors(partial(times_p, graph), out)

    @torch.no_grad()
    def add_spectrum(self, graph: Graph, eigenvectors: Tensor) -> None:
        width = self.embedding_dim - 1
        items = eigenvectors[:, :width]
        sides = spmm(self.matrix(graph.to_users), items), items
        for table, side in zip(self.tables, sides, strict=True):
            table[:, : side.size(1)].add_(unit(side), alpha=self.spectral_init * math.sqrt(width))

    def encode(self, graph: Graph, request: Request) -> Vectors:
        vectors = super().encode(graph, request)
        if self.training:
            return vectors
        users, items = map(unit, vectors.final)
        own = take(self.item_terms(graph), request.items) @ self.prior
        final = Pair(F.pad(users, (0, 1), value=1), torch.column_stack([items, own]))
        return replace(vectors, final=final, layers=None)

    def item_terms(self, graph: Graph) -> Tensor:
        """[items, 2]: ln degree and ln crowding."""
        log_degree = graph.item_degree.clamp(min=1).to(self.prior).log()
        return torch.stack([log_degree, self.log_crowding], dim=1)

    @torch.no_grad()
    def finish(self, graph: Graph) -> None:
        users, items = map(unit, super().encode(graph, Request()).final)
        crowd = graph.user_degree.nonzero().squeeze(1)
        crowd, degree = crowd[:: -(-len(crowd) // CROWD)], graph.item_degree.to(items)
        popularity, total = degree**DEGREE_POWER, torch.zeros_like(degree)
        for rows in crowd.split(max(64, MAX_BLOCK_SCORES // len(items))):
            attention = (SHARPNESS * users[rows] @ items.T).exp_()
            total += (graph.user_degree[rows] / (attention @ popularity)) @ attention
        # An item without pairs has no place, and must not gain by standing apart.
        logs = total.log().where(degree > 0, total.log().max())
        self.log_crowding.copy_(logs - logs.mean())

    def tune(self, graph: Graph, held_out: Pattern) -> dict[str, Tensor]:
        users, items = vectors = self.encode(graph, Request()).final
        candidates = Candidates(graph, vectors, held_out)
        cosines = sampled_scores(users[candidates.users, :-1], items[:, :-1], candidates.items)
        return self.tune_on(candidates, cosines)

    def tune_on(self, candidates: Candidates, cosines: Tensor) -> dict[str, Tensor]:
        if (weights := self.weigh(candidates, cosines)) is None:
            log.info("The hold-out says too little to tune the vectors on.")
            return {}
        prior = weights[:2] / weights[2]
        log.info(
            "The vectors score by cosine {:+.3f} ln degree {:+.3f} ln crowding.".format(*prior)
        )
        return {"prior": prior}

    def weigh(self, candidates: Candidates, *signals: Tensor) -> Tensor | None:
        """For `item_terms` and then each of `signals`, whose weights are never negative. None if
        the hold-out is too small to tell, or the signals say nothing.
        """
        if candidates.shares.any(1).sum() < MIN_USERS_TO_TUNE:
            return None
        features = torch.dstack([self.item_terms(candidates.graph)[candidates.items], *signals])
        while ((weights := candidates.weights(features))[2:] < 0).any():
            features[..., 2 + weights[2:].argmin()] = 0
        weights *= 1 - self.drift
        weights[0] += self.drift
        return weights if weights[2:].any() else None
