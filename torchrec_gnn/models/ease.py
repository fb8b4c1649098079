import torch
from torch import Tensor

from torchrec_gnn.devices import usable_memory
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import as_columns, rows_of
from torchrec_gnn.models.training_free import TrainingFree
from torchrec_gnn.ops import SparseMatrix
from torchrec_gnn.options import Count, Positive, checked

COPIES = 2.2  # of the matrix while it is inverted, with some room for the rest
COLUMNS = 256


class EASE(TrainingFree):
    r"""`EASE <https://arxiv.org/abs/1905.03375>`_: each item as a ridge regression on the others.

    .. math::
        Q = (R^\top R + \lambda I)^{-1} \qquad W_{ij} = -Q_{ij} / Q_{jj}, \; W_{jj} = 0

    Args:
        l2_weight: :math:`\lambda`.
    """

    is_linear = True
    weight: Tensor

    @checked
    def __init__(self, num_items: Count, l2_weight: Positive = 200.0) -> None:
        super().__init__(num_items)
        self.l2_weight = l2_weight
        self.register_buffer("weight", torch.empty(0, 0))
        self.register_load_state_dict_pre_hook(_take_over)

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if (device := graph.interactions.row.device).type == "cuda":
            self._refuse_unless_within(COPIES, device, f"memory on {device}")
        # From a GPU, the matrix passes through the CPU's memory once, to be saved.
        copies = 1 if device.type == "cuda" else COPIES
        self._refuse_unless_within(copies, torch.device("cpu"), "memory")

    @torch.no_grad()
    def start_from(self, graph: Graph) -> None:
        self.weight = self.weight.new_empty(0, 0)  # an earlier fit's would be a third copy
        size = graph.num_items
        gram = self.weight.new_empty(size, size)
        to_items = graph.to_items.normalized(0, 0, gram.dtype)
        for items in torch.arange(size, device=gram.device).split(COLUMNS):
            users = as_columns(rows_of(graph.to_items, items)).to(gram)
            gram[items] = self.send(to_items, users)[0].T
        gram.diagonal().add_(self.l2_weight)
        factor, failure = torch.linalg.cholesky_ex(gram)
        del gram
        if failure:
            raise InputError(f"model.l2_weight={self.l2_weight:g} is too small to invert this data")
        inverse = torch.cholesky_inverse(factor)
        inverse = inverse if inverse.is_contiguous() else inverse.T  # it is symmetric
        self.weight = inverse.div_(-inverse.diagonal()).fill_diagonal_(0)

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        return self.send(histories, self.weight)[0]

    def _refuse_unless_within(self, copies: float, device: torch.device, where: str) -> None:
        needed, available = copies * 4 * (self.num_items or 0) ** 2, usable_memory(device)
        if needed > available:
            raise InputError(
                f"EASE needs {needed / 1e9:,.1f} GB for {self.num_items:,} items, and there are "
                f"{available / 1e9:,.1f} GB of {where}. Use model=itemknn or model=chebycf, or "
                "fewer items (dataset.min_per_item)"
            )


def _take_over(model: EASE, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A copy would need the memory twice."""
    model.weight = state[f"{prefix}weight"].to(model.weight)
