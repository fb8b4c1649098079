from torch import Tensor
from torch_geometric.nn import Linear
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from torchrec_gnn.nn.base import WeightedSumPassing, transform
from torchrec_gnn.nn.edges import both_of, read_edges
from torchrec_gnn.ops import Edges, take


class GraphSAGEConv(WeightedSumPassing):
    r"""The mean aggregator of `"Inductive Representation Learning on Large Graphs"
    <https://arxiv.org/abs/1706.02216>`_.

    .. math::
        \mathbf{x}'_t = \mathrm{ReLU} \left( \mathbf{W} \left[ \mathbf{x}_t \,\Vert\,
        \mathrm{mean}_{s \in \mathcal{N}(t)} \, \mathbf{x}_s \right] + \mathbf{b} \right)

    The mean is weighted by the edge weights, and is zero for a node without edges.

    Args:
        in_channels: The input width, the (sources', targets') widths, or -1 to take them from the
            first call.
        out_channels: The output width.
        relu: Without it, the output can be negative.

    Shapes:
        - **input:** vectors :math:`(|V|, F)` or :math:`((|V_s|, F_s), (|V_t|, F_t))`, edge indices
          :math:`(2, |E|)` or a sparse :math:`(|V_t|, |V_s|)` matrix, optional weights :math:`(|E|)`
        - **output:** :math:`(|V|, F_{out})` or :math:`(|V_t|, F_{out})`
    """

    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, relu: bool = True
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.relu = in_channels, out_channels, relu
        widths = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        joined = sum(widths) if min(widths) > 0 else -1
        self.lin = Linear(
            joined, out_channels, weight_initializer="glorot", bias_initializer="zeros"
        )

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin.reset_parameters()

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        x = both_of(x)
        return self.convolve(*x, read_edges(x, edge_index, edge_weight, size))

    def convolve(
        self, sources: Tensor, targets: Tensor, edges: Edges, rows: Tensor | None = None
    ) -> Tensor:
        """The new vectors of the targets `rows`, or of all."""
        mean = self.send(edges.normalized(1, 0, sources.dtype), sources, rows)[0]
        return transform(self.lin, (take(targets, rows), mean), slope=0 if self.relu else 1)
