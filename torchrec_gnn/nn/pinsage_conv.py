from typing import Literal, get_args

from torch import Tensor
from torch_geometric.nn import Linear
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from torchrec_gnn.nn.base import WeightedSumPassing, check_choice, transform
from torchrec_gnn.nn.edges import both_of, read_edges
from torchrec_gnn.ops import SparseMatrix, unit

Pooling = Literal["importance", "mean", "max"]


class PinSAGEConv(WeightedSumPassing):
    r"""The convolution of `"Graph Convolutional Neural Networks for Web-Scale Recommender Systems"
    <https://arxiv.org/abs/1806.01973>`_.

    .. math::
        \mathbf{n}_t = \sum_{s \in \mathcal{N}(t)} a_{s,t} \,
        \mathrm{ReLU}(\mathbf{Q} \mathbf{x}_s + \mathbf{q}) \qquad
        \mathbf{x}'_t = \mathrm{unit}(\mathrm{ReLU}(\mathbf{W} [\mathbf{x}_t \,\Vert\, \mathbf{n}_t]
        + \mathbf{w}))

    :math:`a` is the edge weights, such as visit counts, scaled to sum to 1 for each target.
    :math:`\mathbf{n}_t` is zero for a node without edges.

    Args:
        in_channels: The input width, the (sources', targets') widths, or -1 to take them from the
            first call.
        out_channels: The output width.
        hidden_channels: The width of :math:`\mathbf{n}`. Defaults to `out_channels`.
        pooling: ``"importance"`` as above, or the paper's ablations ``"mean"`` and ``"max"``, which
            refuse edge weights other than 1.

    Shapes:
        - **input:** vectors :math:`(|V|, F)` or :math:`((|V_s|, F_s), (|V_t|, F_t))`, edge indices
          :math:`(2, |E|)` or a sparse :math:`(|V_t|, |V_s|)` matrix, optional weights :math:`(|E|)`
        - **output:** :math:`(|V|, F_{out})` or :math:`(|V_t|, F_{out})`
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        hidden_channels: int | None = None,
        pooling: Pooling = "importance",
    ) -> None:
        check_choice("pooling", pooling, get_args(Pooling))
        super().__init__(aggr="max" if pooling == "max" else "sum")
        self.in_channels, self.out_channels, self.pooling = in_channels, out_channels, pooling
        source, target = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        hidden = hidden_channels or out_channels
        joined = target + hidden if target > 0 else -1
        self.lin_neighbor = Linear(source, hidden, True, "glorot", "zeros")
        self.lin = Linear(joined, out_channels, True, "glorot", "zeros")

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin_neighbor.reset_parameters()
        self.lin.reset_parameters()

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        x = both_of(x)
        edges = read_edges(x, edge_index, edge_weight, size)
        if self.pooling != "importance" and edges.weight is not None and (edges.weight != 1).any():
            raise ValueError(f"{self.pooling} pooling has no use for edge weights")
        return self.convolve(*x, edges.normalized(0 if self.pooling == "max" else 1, 0, x[0].dtype))

    def convolve(
        self, sources: Tensor, targets: Tensor, matrix: SparseMatrix, length: float = 1
    ) -> Tensor:
        """The matrix holds :math:`a`, or for the maximum ones. The output has this `length`."""
        pooled = self.send(matrix, transform(self.lin_neighbor, sources, slope=0))[0]
        return unit(transform(self.lin, (targets, pooled), slope=0), length)
