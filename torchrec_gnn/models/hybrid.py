import logging
from typing import Any, Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Request
from torchrec_gnn.devices import choose_device, total_memory
from torchrec_gnn.filtering import Mixture, Shape, item_degrees
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import Scorer
from torchrec_gnn.models.base import Init
from torchrec_gnn.models.candidates import Candidates
from torchrec_gnn.models.cosinegcn import CosineGCN, Width
from torchrec_gnn.models.filter_shape import best_shape
from torchrec_gnn.options import Count, Fraction, NonNegative, checked

log = logging.getLogger(__name__)

TERMS = "ln degree", "ln crowding", "cosine", "filter"
WIDTHS = 256, 128, 64, 32
TABLE_COPIES = 24  # twice what training holds, in layers, gradients, moments and best weights
# Users × (pairs + WORK_PER_ITEM × items), which is what filtering for all users costs.
MAX_FILTER_WORK, WORK_PER_ITEM = {"cpu": 1e12, "cuda": 3e13}, 16


class Hybrid(CosineGCN):
    r"""A trained :class:`CosineGCN` and a :class:`ChebyCF` filter :math:`f`, shaped and mixed as
    the run's hold-out says.

    .. math::
        s(u, i) = b \ln d_i + g \ln c_i + w \cos(\mathbf{z}_u, \mathbf{z}_i)
        + a \, f(u, i) / \max_j f(u, j)

    Its vectors are the encoder's, and rank alone for as long as `mix` is all zeros.

    Args:
        embedding_dim: "auto" is 256, or less where that would not fit on the device `fits_on`.
        use_filter: "auto" does without where filtering for all users would take very long.
    """

    fitted = *CosineGCN.fitted, "basis", "shape", "mix"
    basis: Tensor
    shape: Tensor
    """The filter's, as in `Shape`."""
    mix: Tensor
    """b, g, w and a."""

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Width | Literal["auto"] = "auto",
        num_layers: Count = 2,
        init: Init = 0.1,
        spectral_init: NonNegative = 0.1,
        drift: Fraction = 0.15,
        use_filter: bool | Literal["auto"] = "auto",
        fits_on: str = "auto",
    ) -> None:
        if embedding_dim == "auto":
            embedding_dim = _widest(num_users + num_items, choose_device(fits_on))
        super().__init__(
            num_users, num_items, embedding_dim, num_layers, init, spectral_init, drift
        )
        self.use_filter = use_filter
        rank = min(embedding_dim, num_items) if use_filter else 0
        self.register_buffer("basis", torch.zeros(num_items, rank))
        self.register_buffer("shape", torch.zeros(len(Shape._fields)))
        self.register_buffer("mix", torch.zeros(4))

    def describe(self) -> dict[str, Any]:
        """With the width as it was settled, which another machine might settle otherwise."""
        options = super().describe() | {"embedding_dim": self.embedding_dim}
        return {name: value for name, value in options.items() if name != "fits_on"}

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for buffer in self.basis, self.shape, self.mix:
            buffer.zero_()

    def start_from(self, graph: Graph) -> None:
        if self.use_filter:
            self.add_spectrum(graph, self.basis.copy_(self.eigenvectors(graph)))
        else:
            super().start_from(graph)

    def tune_on(self, candidates: Candidates, cosines: Tensor) -> dict[str, Tensor]:
        tuned, graph = super().tune_on(candidates, cosines), candidates.graph
        work = graph.num_users * (len(graph.interactions) + WORK_PER_ITEM * graph.num_items)
        if self.use_filter == "auto" and work > MAX_FILTER_WORK[self.mix.device.type]:
            log.info("They rank alone, as the graph is too large for the filter.")
        elif self.use_filter:
            shape = best_shape(graph, self.basis, candidates)
            filtered = shape.scorer(graph, self.basis)
            scores = candidates.scored_by(lambda own, items: filtered(own).gather(1, items))
            if (mix := self.weigh(candidates, cosines, scores)) is not None:
                options = ", ".join(f"{name}={value:g}" for name, value in shape._asdict().items())
                terms = " ".join(f"{w:+.3f} {name}" for w, name in zip(mix, TERMS, strict=True))
                log.info(f"The hybrid scores by {terms} ({options}).")
                tuned |= {"shape": mix.new_tensor(shape), "mix": mix}
        return tuned

    @property
    def ranks_by_vectors(self) -> bool:
        return not self.mix.any()

    @torch.no_grad()
    def scorer(self, graph: Graph) -> Scorer:
        return self.mixture(graph).scorer(self.eval().encode(graph, Request()).final.item, graph)

    @torch.no_grad()
    def mixture(self, graph: Graph) -> Mixture:
        # Without layer 0, a user's vector is a sum over their history of what each item sends.
        sent = sum(layer.item for layer in self.layers(graph, Request())[:-1])
        sent = sent * item_degrees(graph, -0.5, self.basis)
        offsets = self.item_terms(graph) @ self.mix[:2]
        return Mixture(sent, offsets, self.basis, self.shape, self.mix[2:])


def _widest(nodes: int, device: torch.device) -> int:
    room = total_memory(device) / (4 * TABLE_COPIES * nodes)
    return next((width for width in WIDTHS if width <= room), WIDTHS[-1])
