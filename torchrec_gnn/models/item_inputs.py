"""What a content model knows of an item before any propagation."""

import torch
from torch import Tensor, nn

from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import Dropout, SparseMatrix, linear, spmm, take, unit
from torchrec_gnn.ops.spectrum import with_fixed_signs
from torchrec_gnn.options import OptionError

START_SCALE = 0.015  # of the projection's entries: some fifteen steps of Adam


class ItemInputs(nn.Module):
    """The sum of an item's projected features, its log degree's vector and its id's vector.

    The first and last are scaled to a mean square of 1, so the features' own scale does not matter.
    Items beyond `num_ids`, and those without edges, have no id vector.
    """

    def __init__(self, num_ids: int, num_features: int, width: int, feature_dropout: float) -> None:
        super().__init__()
        if not (num_ids or num_features):
            raise OptionError("use_ids=False: the data has no item features to use instead")
        self.projection = nn.Parameter(torch.empty(num_features, width))
        self.ids = nn.Parameter(torch.empty(num_ids, width))
        self.degree = nn.Parameter(torch.empty(width))
        self.dropout = Dropout(feature_dropout)
        self.reset_parameters()

    @property
    def tables(self) -> tuple[Tensor, ...]:
        return self.projection, self.ids

    def reset_parameters(self) -> None:
        nn.init.normal_(self.projection, std=1e-3)
        nn.init.normal_(self.ids, std=1e-2)
        nn.init.zeros_(self.degree)

    @torch.no_grad()
    def start_from(self, features: Tensor) -> None:
        """Points the projection along the features' main singular directions.

        A random start would have to learn from the pairs alone that two features mean the same.
        """
        rank = min(*features.shape, self.projection.size(1))
        directions = torch.svd_lowrank(unit_rows(features.cpu().float()), q=rank, niter=3)[2]
        self.projection[:, :rank] = with_fixed_signs(directions) * (
            START_SCALE * len(directions) ** 0.5
        )

    def check(self, graph: Graph) -> None:
        features, expected = graph.item_features, (graph.num_items, len(self.projection))
        if len(self.projection) and (features is None or features.shape != expected):
            found = "none" if features is None else tuple(features.shape)
            raise InputError(f"the model needs item features x of shape {expected}, got {found}")
        if graph.num_items < len(self.ids):
            raise InputError(
                f"the model has ids for {len(self.ids)} items, but the graph has {graph.num_items}"
            )

    def check_finite(self, graph: Graph) -> None:
        """One bad value would spread to every item near it. Too slow for every step."""
        if len(self.projection) and (x := graph.item_features) is not None:
            values = x if x.layout == torch.strided else x.to_sparse_coo().coalesce().values()
            if not values.isfinite().all():
                raise InputError("the item features hold NaN or infinite values")

    def forward(self, graph: Graph, items: Tensor | None, cold: Tensor | None = None) -> Tensor:
        """None means all items. `cold` marks, among all, those to treat as if they had no edges."""
        degree, scale = take(graph.item_degree, items), len(self.degree) ** 0.5
        if cold is not None:
            degree = degree.masked_fill(take(cold, items), 0)
        dtype, terms = self.degree.dtype, []
        if len(self.projection):
            terms.append(unit(self._project(graph, items), scale))
        if len(self.ids):
            known = degree > 0
            if graph.num_items > len(self.ids):
                items = (
                    torch.arange(graph.num_items, device=degree.device) if items is None else items
                )
                known &= items < len(self.ids)
                items = items * known
            terms.append(unit(take(self.ids, items), known.unsqueeze(1).to(dtype) * scale))
        return torch.addr(sum(terms[1:], terms[0]), degree.to(dtype).log1p(), self.degree)

    def _project(self, graph: Graph, items: Tensor | None) -> Tensor:
        """Dropout's rescaling does no harm, as `unit` undoes it."""
        features, dtype = graph.item_features, self.projection.dtype
        assert features is not None
        if features.layout == torch.strided:
            ids = torch.arange(len(features), device=features.device) if items is None else items
            return linear(self.dropout(take(features, items).to(dtype), ids), self.projection.T)
        matrix = graph.sparse_features(dtype)
        if self.training:
            matrix = SparseMatrix(matrix.pattern, self.dropout(matrix.weight))
        return spmm(matrix, self.projection, items)


def unit_rows(features: Tensor) -> Tensor:
    """`unit` for a dense or a sparse matrix."""
    if features.layout == torch.strided:
        return unit(features)
    features = features.to_sparse_coo().coalesce()
    rows, values = features.indices()[0], features.values()
    norms = values.new_zeros(len(features)).index_add_(0, rows, values.square()).sqrt()
    scaled = values / norms[rows].clamp(min=1e-12)
    return torch.sparse_coo_tensor(
        features.indices(), scaled, features.shape, check_invariants=True
    )
