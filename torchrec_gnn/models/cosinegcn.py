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
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import Init
from torchrec_gnn.models.candidates import Candidates, log_degree
from torchrec_gnn.models.filters import times_p
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.ops import Pattern, leading_eigenvectors, sampled_scores, spmm, take, unit
from torchrec_gnn.options import Count, Fraction, NonNegative, checked

log = logging.getLogger(__name__)

Width = Annotated[Count, Field(ge=2)]

UNTUNED_POPULARITY = 0.1


class CosineGCN(LightGCN):
    r"""LightGCN on the unit sphere, started from the graph's spectrum, with popularity put back.

    .. math::
        \mathbf{Z} = \frac1K \sum_{k=1}^{K} \mathbf{E}^k \qquad
        s(u, i) = \cos(\mathbf{z}_u, \mathbf{z}_i) + \beta \ln d_i

    Training sees :math:`\mathbf{Z}`. In evaluation mode the vectors' inner products are :math:`s`,
    and a run chooses :math:`\beta` on its hold-out.

    Args:
        embedding_dim: The width of those vectors. The last column is popularity's, and not learnt.
        spectral_init: The size of the leading singular vectors that are added to the random start.
        drift: How far the tuned scores lean towards popularity, since what users do next is less
            like their history than a random hold-out of it is.
    """

    fitted: ClassVar[tuple[str, ...]] = ("popularity",)
    popularity: Tensor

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
        self.register_buffer("popularity", torch.tensor(UNTUNED_POPULARITY))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.popularity.fill_(UNTUNED_POPULARITY)

    def start_from(self, graph: Graph) -> None:
        if self.spectral_init:
            self.add_spectrum(graph, self.eigenvectors(graph))

    @torch.no_grad()
    def eigenvectors(self, graph: Graph) -> Tensor:
        out = self.tables.item.new_empty(graph.num_items, min(self.embedding_dim, graph.num_items))
        return leading_eigenvectors(partial(times_p, self.conv, graph), out)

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
        popularity = self.popularity * take(log_degree(graph), request.items).to(items)
        final = Pair(F.pad(users, (0, 1), value=1), torch.column_stack([items, popularity]))
        return replace(vectors, final=final, layers=None)

    def tune(self, graph: Graph, held_out: Pattern) -> dict[str, Tensor]:
        users, items = vectors = self.encode(graph, Request()).final
        candidates = Candidates(graph, vectors, held_out)
        cosines = sampled_scores(users[candidates.users, :-1], items[:, :-1], candidates.items)
        return self.tune_on(candidates, cosines)

    def tune_on(self, candidates: Candidates, cosines: Tensor) -> dict[str, Tensor]:
        if (weights := candidates.weights([cosines], self.drift)) is None:
            return {}
        popularity = weights[0] / weights[1]
        log.info(f"The vectors score by cosine {popularity:+.3f} ln degree.")
        return {"popularity": popularity}
