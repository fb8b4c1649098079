"""PinSAGE on id inputs, with mini-batches of precomputed neighbourhoods."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import spmm

from experiments.benchmarks.plain.base import Plain, linear
from torchrec_gnn.batch import Batch
from torchrec_gnn.models.pinsage import HEAD_SHARE
from torchrec_gnn.training import Trainer


class PlainPinSAGE(Plain):
    """Each layer passes messages along an `edge_index`, as it would from a PyG loader."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.visits, self.neighbors = self.weights.neighborhoods(self.graph)
        self.propagation = SimpleConv("sum")

    def loss(self, batch: Batch) -> Tensor:
        assert batch.queries is not None
        assert batch.shared is not None
        wanted = [batch.queries, batch.items.flatten(), batch.shared]
        targets, position = torch.cat(wanted).unique(return_inverse=True)
        vectors = self._embed(targets, batch)
        queries, items, shared = position.split([len(part) for part in wanted])
        units = F.normalize(vectors, dim=-1)
        anchors = F.embedding(queries, units)
        own = (anchors.unsqueeze(1) * F.embedding(items.view_as(batch.items), units)).sum(-1)
        others = anchors @ F.embedding(shared, units).T
        if batch.ignored is not None:
            others = others.masked_fill(batch.ignored, -torch.inf)
        negatives = torch.cat([own[:, 1:], others], dim=1)
        hinge = (negatives - own[:, :1] + self.options["margin"]).relu().mean()
        squares = vectors.square().sum(1)
        items = squares[items].view_as(batch.items)
        l2 = (squares[queries] + items[:, 0]).mean()
        l2 = l2 + (items[:, 1:].sum(1).mean() + squares[shared].sum()) / negatives.size(1)
        return hinge + self.options["l2_weight"] / 2 * l2

    def _embed(self, items: Tensor, batch: Batch) -> Tensor:
        model, size, blocks = self.weights, self.graph.num_items, []
        ends = torch.stack([batch.queries, batch.positives])  # type: ignore[list-item]
        hidden = torch.cat([ends[0] * size + ends[1], ends[1] * size + ends[0]]).sort().values
        for _ in model.convs:
            neighbors = self.neighbors[items]
            keys = items.unsqueeze(1) * size + neighbors
            is_hidden = hidden[torch.searchsorted(hidden, keys).clamp(max=len(hidden) - 1)] == keys
            kept = (neighbors >= 0) & ~is_hidden
            weights = F.normalize(self.visits[items].masked_fill(~kept, 0), p=1)[kept]
            count = len(items)
            items, position = torch.cat([items, neighbors[kept]]).unique(return_inverse=True)
            pool = self.pooling(kept, position[count:], weights, len(items))
            blocks.append((position[:count], pool))
        degree, width = self.graph.item_degree[items].unsqueeze(1), len(model.inputs.degree)
        ids = F.normalize(F.embedding(items, model.inputs.ids)) * (degree > 0) * width**0.5
        h = inputs = ids + degree.log1p() * model.inputs.degree
        for conv, (own, pool) in zip(model.convs, blocks[::-1], strict=True):
            h = pinsage_layer(conv, pool, h, F.embedding(own, h))
            h, inputs = h * model.gain, F.embedding(own, inputs)
        head = linear(model.head[2], linear(model.head[0], h).relu())
        return inputs / width**0.5 + HEAD_SHARE * head

    def pooling(self, kept: Tensor, sources: Tensor, weights: Tensor, count: int) -> Callable:
        edge_index = torch.stack([sources, kept.nonzero()[:, 0]])
        return lambda h: self.propagation((h, None), edge_index, weights, (count, len(kept)))


class SparsePinSAGE(PlainPinSAGE):
    """Builds a CSR matrix for each layer of each batch, without sorting or checking it."""

    name = "plain PyG on CSR"

    def pooling(self, kept: Tensor, sources: Tensor, weights: Tensor, count: int) -> Callable:
        starts = F.pad(kept.sum(1).cumsum(0), (1, 0))
        return partial(spmm, torch.sparse_csr_tensor(starts, sources, weights, (len(kept), count)))


def pinsage_layer(conv: Any, pool: Callable, sources: Tensor, targets: Tensor) -> Tensor:
    pooled = pool(linear(conv.lin_neighbor, sources).relu())
    return F.normalize(linear(conv.lin, torch.cat([targets, pooled], dim=1)).relu())
