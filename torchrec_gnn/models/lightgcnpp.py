from torch import Tensor

from torchrec_gnn.models.base import Init
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.ops import Edges, SparseMatrix, take, unit
from torchrec_gnn.options import Count, Real, UpToOne, checked


class LightGCNpp(LightGCN):
    r"""LightGCN++ (Lee, Kim and Shin, RecSys 2024): LightGCN that sends unit vectors.

    .. math::
        \mathbf{E}^{k+1} = \mathbf{D}^{-\alpha} \mathbf{A} \mathbf{D}^{-\beta}
        \operatorname{unit}(\mathbf{E}^k) \qquad
        \mathbf{Z} = \gamma \mathbf{E}^0 + \frac{1 - \gamma}{K} \sum_{k=1}^{K} \mathbf{E}^k

    Args:
        target_power: :math:`\alpha`.
        source_power: :math:`\beta`.
        table_share: :math:`\gamma`.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        num_layers: Count = 2,
        target_power: Real = 0.6,
        source_power: Real = -0.1,
        table_share: UpToOne = 0.2,
        init: Init = 0.1,
    ) -> None:
        weights = [table_share] + [(1 - table_share) / num_layers] * num_layers
        super().__init__(
            num_users, num_items, embedding_dim, num_layers, layer_weights=weights, init=init
        )
        self.powers = target_power, source_power

    def matrix(self, edges: Edges) -> SparseMatrix:
        return edges.normalized(*self.powers, self.tables.user.dtype)

    def step(
        self, matrix: SparseMatrix, x: Tensor, rows: Tensor | None, taken: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        return self.conv.send(matrix, unit(x), rows)[0], take(x, taken)
