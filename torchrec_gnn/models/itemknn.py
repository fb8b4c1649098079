from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import as_columns
from torchrec_gnn.models.training_free import TrainingFree
from torchrec_gnn.ops import Pattern, SparseMatrix, most_overlapping
from torchrec_gnn.options import Count, checked

ROUNDING = 1e-6  # an overlap that only equals chance may come out a little above it


class ItemKNN(TrainingFree):
    r"""An item scores by how many of its nearest items are in the history, as in BARS's benchmark.

    .. math::
        s(u, i) = \mu_i + \sum_j W_{ij} (R_{uj} - \mu_j)

    :math:`\mu_i` is the share of users who have item :math:`i` if `centered`, and otherwise 0. Row
    :math:`i` of :math:`W` holds its `num_neighbors` highest positive similarities to other items,
    scaled to sum to 1.
    """

    is_linear = True
    neighbors: Tensor
    weight: Tensor

    @checked
    def __init__(
        self,
        num_items: Count,
        num_neighbors: Count = 100,
        similarity: Literal["cosine", "pearson"] = "cosine",
        centered: bool = False,
    ) -> None:
        super().__init__(num_items)
        self.centered = centered
        self.similarity, shape = similarity, (num_items, min(num_neighbors, num_items - 1))
        self.register_buffer("neighbors", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("weight", torch.zeros(shape))

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if graph.to_users.weight is not None:
            raise InputError(
                "ItemKNN counts shared users, and cannot use weights; "
                "leave out dataset.weight and dataset.count_repeats"
            )

    @torch.no_grad()
    def start_from(self, graph: Graph) -> None:
        degree, k = graph.item_degree.double(), self.weight.size(1)
        # Pearson's r takes away the overlap that chance would give. Each row's own factor cancels.
        by_chance = degree / graph.num_users**0.5 * (self.similarity == "pearson")
        spread = degree - by_chance**2
        factor = torch.where(spread > 1e-6, spread.rsqrt(), 0)
        scores, found = most_overlapping(graph.interactions.transposed, k + 1, factor, by_chance)
        itself = torch.arange(graph.num_items, device=found.device).unsqueeze(1)
        is_alike = (
            (found != itself)
            & (factor > 0).unsqueeze(1)
            & (scores > ROUNDING * by_chance.unsqueeze(1))
        )
        scores = torch.where(is_alike, scores, 0)
        scores, order = (part[:, :k] for part in scores.sort(descending=True, stable=True))
        self.neighbors.copy_(found.gather(1, order).clamp(min=0))
        self.weight.copy_(torch.nn.functional.normalize(scores, p=1, eps=1e-30))

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        size, k = self.weight.shape
        rows = torch.arange(size, device=self.weight.device).repeat_interleave(k)
        pattern = Pattern.of_rows(rows, self.neighbors.flatten(), (size, size))
        matrix = SparseMatrix(pattern, self.weight.flatten())
        scores = self.send(matrix, as_columns(histories))[0]
        if self.centered:
            means = (graph.item_degree / graph.num_users).unsqueeze(1)
            scores += means - self.send(matrix, means)[0]
        return scores.T.contiguous()
