from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from torchrec_gnn.nn.base import WeightedSumPassing, check_choice, transform
from torchrec_gnn.nn.edges import both_of, read_edges
from torchrec_gnn.ops import Edges, SparseMatrix, leaky_relu, take

Adjacency = Literal["mean", "symmetric"]
Activation = Literal["separate", "joint", "none"]

NEGATIVE_SLOPE = 0.2


class Neighborhood(NamedTuple):
    """A normalised adjacency matrix, with its diagonal apart since the two sides may differ."""

    matrix: SparseMatrix
    loops: Tensor | None
    """[targets, 1], or None for no self-loops."""


class NGCFConv(WeightedSumPassing):
    r"""The propagation layer of `"Neural Graph Collaborative Filtering"
    <https://arxiv.org/abs/1905.08108>`_. The defaults are its authors' code:

    .. math::
        \mathbf{S} = (\mathbf{D} + \mathbf{I})^{-1} (\mathbf{A} + \mathbf{I}) \mathbf{X} \qquad
        \mathbf{X}' = f(\mathbf{S} \mathbf{W}_1 + \mathbf{b}_1)
        + f((\mathbf{S} \odot \mathbf{X}) \mathbf{W}_2 + \mathbf{b}_2)

    ``adjacency="symmetric", activation="joint", bias=False`` is the paper:

    .. math::
        \mathbf{S} = \mathbf{D}^{-1/2} \mathbf{A} \mathbf{D}^{-1/2} \mathbf{X} \qquad
        \mathbf{X}' = f((\mathbf{S} + \mathbf{X}) \mathbf{W}_1
        + (\mathbf{S} \odot \mathbf{X}) \mathbf{W}_2)

    :math:`f` is LeakyReLU with slope 0.2. Pass the graph without self-loops.

    Args:
        in_channels: The width of both sides, or -1 to take it from the first call.
        out_channels: The output width.
        adjacency: ``"mean"`` or ``"symmetric"``.
        activation: :math:`f` on each term (``"separate"``), on their sum (``"joint"``), or
            ``"none"``.
        bias: Whether to add :math:`\mathbf{b}_1, \mathbf{b}_2`.
        transform: Without it there are no weights or biases, and the width stays the same.

    Shapes:
        - **input:** vectors :math:`(|V|, F)` or :math:`((|V_s|, F), (|V_t|, F))`, edge indices
          :math:`(2, |E|)` or a sparse :math:`(|V_t|, |V_s|)` matrix, optional weights :math:`(|E|)`
        - **output:** :math:`(|V|, F_{out})` or :math:`(|V_t|, F_{out})`
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        adjacency: Adjacency = "mean",
        activation: Activation = "separate",
        bias: bool = True,
        transform: bool = True,
    ) -> None:
        super().__init__()
        check_choice("adjacency", adjacency, get_args(Adjacency))
        check_choice("activation", activation, get_args(Activation))
        if not isinstance(in_channels, int):
            if in_channels[0] != in_channels[1]:
                raise ValueError(f"both sides must have one width, got {in_channels}")
            in_channels = in_channels[0]
        if not transform and in_channels != out_channels:
            raise ValueError("without a transform, in_channels and out_channels must be equal")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.adjacency, self.activation = adjacency, activation
        self.lin_sum, self.lin_product = (
            Linear(in_channels, out_channels, bias, "glorot") if transform else nn.Identity()
            for _ in range(2)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for lin in self.lin_sum, self.lin_product:
            if isinstance(lin, Linear):
                lin.reset_parameters()
                if lin.bias is not None:  # Xavier on the bias as a one-row matrix
                    nn.init.xavier_uniform_(lin.bias.data.unsqueeze(0))

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        x = both_of(x)
        edges = read_edges(x, edge_index, edge_weight, size)
        return self.convolve(*x, self.neighborhood(edges, x[0].dtype))

    def neighborhood(self, edges: Edges, dtype: torch.dtype) -> Neighborhood:
        if self.adjacency == "symmetric":
            return Neighborhood(edges.normalized(0.5, 0.5, dtype), None)
        matrix = edges.normalized(1, 0, dtype, added_degree=1)
        return Neighborhood(matrix, 1 / (edges.target_degree(dtype) + 1))

    def convolve(
        self, sources: Tensor, targets: Tensor, around: Neighborhood, rows: Tensor | None = None
    ) -> Tensor:
        """The new vectors of the targets `rows`, or of all."""
        own, side = take(targets, rows), self.send(around.matrix, sources, rows)[0]
        if around.loops is None:
            total = side + own
        else:
            total = side = torch.addcmul(side, take(around.loops, rows), own)
        each, both = (
            NEGATIVE_SLOPE if self.activation == name else 1 for name in ("separate", "joint")
        )
        first = transform(self.lin_sum, total, each)
        second = transform(self.lin_product, side * own, each)
        return leaky_relu(first + second, both)
