from typing import Literal

import torch
from torch import Tensor
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from torchrec_gnn.nn.base import WeightedSumPassing, check_choice
from torchrec_gnn.nn.edges import read_edges, source_of
from torchrec_gnn.ops import Edges, SparseMatrix

Normalization = Literal["sqrt", "left", "right", "l1", "l1_left", "l1_right"]

# The powers of the target's and the source's degree that a message is divided by.
DEGREE_POWERS: dict[str | None, tuple[float, float]] = {
    "sqrt": (0.5, 0.5),
    "left": (0.5, 0),
    "right": (0, 0.5),
    "l1": (1, 1),
    "l1_left": (1, 0),
    "l1_right": (0, 1),
    None: (0, 0),
}


class LightGCNConv(WeightedSumPassing):
    r"""The light graph convolution of `"LightGCN: Simplifying and Powering Graph Convolution
    Network for Recommendation" <https://arxiv.org/abs/2002.02126>`_.

    .. math::
        \mathbf{x}'_t = \sum_{s \in \mathcal{N}(t)} \frac{w_{s,t}}{d_t^a \, d_s^b} \mathbf{x}_s

    A degree :math:`d` is the sum of a node's weights among the edges given, so one direction of a
    bipartite graph is normalised by both sides' degrees. A node without edges gets zeros.

    Args:
        normalization: The powers :math:`(a, b)`: ``"sqrt"`` (½, ½), ``"left"`` (½, 0), ``"right"``
            (0, ½), ``"l1"`` (1, 1), ``"l1_left"`` (1, 0), ``"l1_right"`` (0, 1), or ``None`` for
            weights that are normalised already.

    Shapes:
        - **input:** vectors :math:`(|V|, F)` or :math:`((|V_s|, F), (|V_t|, *))`, edge indices
          :math:`(2, |E|)` or a sparse :math:`(|V_t|, |V_s|)` matrix, optional weights :math:`(|E|)`
        - **output:** :math:`(|V|, F)` or :math:`(|V_t|, F)`
    """

    def __init__(self, normalization: Normalization | None = "sqrt") -> None:
        super().__init__()
        check_choice("normalization", normalization, DEGREE_POWERS)
        self.normalization = normalization

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        source = source_of(x)
        edges = read_edges(x, edge_index, edge_weight, size)
        return self.send(self.matrix(edges, source.dtype), source)[0]

    def matrix(self, edges: Edges, dtype: torch.dtype) -> SparseMatrix:
        """The matrix that this layer multiplies by."""
        return edges.normalized(*DEGREE_POWERS[self.normalization], dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(normalization={self.normalization!r})"
