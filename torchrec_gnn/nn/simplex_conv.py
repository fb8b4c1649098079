from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from torchrec_gnn.nn.base import WeightedSumPassing, check_choice, transform
from torchrec_gnn.nn.edges import both_of, read_edges
from torchrec_gnn.ops import Edges, SparseMatrix, take

Pooling = Literal["mean", "self_attention", "user_attention"]


class SimpleXConv(WeightedSumPassing):
    r"""The history encoder of `"SimpleX: A Simple and Strong Baseline for Collaborative Filtering"
    <https://arxiv.org/abs/2109.12613>`_, with items for sources and users for targets.

    .. math::
        \mathbf{x}'_t = g \, \mathbf{x}_t + (1 - g) \mathbf{V} \sum_{s \in \mathcal{N}(t)}
        a_{s,t} \mathbf{x}_s \qquad
        a_{s,t} \propto w_{s,t} \exp(\mathbf{q}_t \cdot \tanh(\mathbf{W} \mathbf{x}_s + \mathbf{b}))

    Each target's :math:`a` sums to 1, and the sum is zero for a node without edges.

    Args:
        channels: The width of both sides and of the output.
        pooling: :math:`\mathbf{q}_t` is zero for ``"mean"``, one learnt vector for
            ``"self_attention"``, and :math:`\mathbf{x}_t` for ``"user_attention"``.
        gate: :math:`g`.

    Shapes:
        - **input:** vectors :math:`(|V|, F)` or :math:`((|V_s|, F), (|V_t|, F))`, edge indices
          :math:`(2, |E|)` or a sparse :math:`(|V_t|, |V_s|)` matrix, optional weights :math:`(|E|)`
        - **output:** :math:`(|V|, F)` or :math:`(|V_t|, F)`
    """

    def __init__(self, channels: int, pooling: Pooling = "mean", gate: float = 0.5) -> None:
        super().__init__()
        check_choice("pooling", pooling, get_args(Pooling))
        if channels < 1:
            raise ValueError(f"channels must be given, as this layer is not lazy; got {channels}")
        if not 0 <= gate <= 1:
            raise ValueError(f"gate must lie in [0, 1], got {gate}")
        self.channels, self.pooling, self.gate = channels, pooling, gate
        self.lin = nn.Linear(channels, channels, bias=False)
        if pooling != "mean":
            self.lin_key = nn.Linear(channels, channels)
        if pooling == "self_attention":
            self.query = nn.Linear(channels, 1, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for parameter in self.parameters():
            (nn.init.xavier_normal_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)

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
        self, sources: Tensor, targets: Tensor, edges: Edges, padded_length: int | None = None
    ) -> Tensor:
        """With `padded_length`, each history is as if padded to that, with logits of 0."""
        if self.pooling == "mean":
            matrix = edges.normalized(1, 0, sources.dtype)
        else:
            matrix = self._attention(sources, targets, edges, padded_length)
        pooled = transform(self.lin, self.send(matrix, sources)[0])
        return torch.add(self.gate * targets, pooled, alpha=1 - self.gate)

    def _attention(
        self, sources: Tensor, targets: Tensor, edges: Edges, padded_length: int | None
    ) -> SparseMatrix:
        if sources.dim() != 2:
            raise ValueError(f"attention takes [nodes, channels], got {tuple(sources.shape)}")
        row, col = edges.pattern.row, edges.pattern.col
        keys = transform(self.lin_key, sources).tanh()
        if self.pooling == "self_attention":
            logits = take(self.query(keys).squeeze(1), col)
        else:
            logits = (take(targets, row) * take(keys, col)).sum(1)
        logits = logits.to(sources.dtype)  # autocast may have lowered it
        weight = edges.weight
        is_there = None if weight is None or weight.requires_grad else weight != 0
        if is_there is not None:  # so that it is no row's peak
            logits = logits.masked_fill(~is_there, torch.finfo(logits.dtype).min / 2)
        zeros = logits.new_zeros(len(targets))
        padded = padded_length is not None
        peak = zeros.scatter_reduce(0, row, logits.detach(), "amax", include_self=padded)
        shares = (logits - peak[row]).exp()
        if edges.weight is not None:
            shares = shares * edges.weight.to(shares.dtype)
        total = zeros.index_add(0, row, shares)
        if padded_length is not None:
            lengths = Edges(edges.pattern, is_there).target_degree(total.dtype).squeeze(1)
            total = total + (padded_length - lengths).clamp(min=0) * (-peak).exp()
        return SparseMatrix(edges.pattern, shares / take(total.masked_fill(total == 0, 1), row))
