from torchrec_gnn.models.base import Init
from torchrec_gnn.models.mf import MF
from torchrec_gnn.options import Count


class UltraGCN(MF):
    """`UltraGCN <https://arxiv.org/abs/2110.15114>`_: plain tables that start near zero.

    It propagates nothing. The graph enters through :class:`~torchrec_gnn.losses.UltraGCNLoss`.
    """

    def __init__(
        self, num_users: Count, num_items: Count, embedding_dim: Count = 64, init: Init = 1e-2
    ) -> None:
        super().__init__(num_users, num_items, embedding_dim, init)
