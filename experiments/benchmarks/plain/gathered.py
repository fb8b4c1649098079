"""MF, UltraGCN, SimpleX and YouTubeNet as their reference code does them."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import to_dense_batch

from experiments.benchmarks.plain.base import Plain, linear
from torchrec_gnn.batch import Batch, Request
from torchrec_gnn.losses import BPR, CCL
from torchrec_gnn.models import YouTubeNet
from torchrec_gnn.models.history import histories
from torchrec_gnn.training import Trainer


class Gathered(Plain):
    """Looks up a rows × negatives × width tensor, multiplies and sums, with default Adam.

    Histories are padded, but only to the longest in the batch.
    """

    name = "gather baseline"
    fused_adam = False

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.kind, model = type(trainer.loss), self.weights
        self.has_history = isinstance(model, YouTubeNet) or (
            hasattr(model, "conv") and model.conv.gate < 1
        )
        if self.has_history:
            pairs = histories(self.graph, Request(), model.max_history).pattern
            self.history = to_dense_batch(pairs.col, pairs.row, -1, batch_size=pairs.shape[0])[0]
            self.lengths = pairs.row_lengths

    def loss(self, batch: Batch) -> Tensor:
        model, options = self.weights, self.options
        users = self._pooled(batch) if self.has_history else model.user_embedding(batch.users)
        users, items = users.unsqueeze(1), model.item_embedding(batch.items)
        if self.kind is BPR:
            rows = torch.cat([users, items], dim=1)
            return self.bpr(rows, rows)
        tables = [p for name, p in model.named_parameters() if not name.startswith("conv")]
        l2 = options["l2_weight"] / 2 * sum(table.square().sum() for table in tables)
        if self.kind is CCL:
            users = F.dropout(F.normalize(users, dim=-1), options["dropout"], self.training)
            scores = (users * F.normalize(items, dim=-1)).sum(-1)
            pushed = (scores[:, 1:] - options["margin"]).relu().mean(1) * options["negative_weight"]
            return ((1 - scores[:, 0]).relu() + pushed).mean() + l2
        return self._ultragcn(batch, users, (users * items).sum(-1)) + l2

    def _ultragcn(self, batch: Batch, users: Tensor, scores: Tensor) -> Tensor:
        o = self.options
        beta = o["user_beta"][batch.users].unsqueeze(1) * o["item_beta"][batch.items]
        pulled = (o["w1"] + o["w2"] * beta[:, 0]) * F.softplus(-scores[:, 0])
        pushed = ((o["w3"] + o["w4"] * beta[:, 1:]) * F.softplus(scores[:, 1:])).mean(1)
        similar, weights = (part[batch.positives] for part in o["similar_items"])
        related = weights * F.softplus(-(users * self.weights.item_embedding(similar)).sum(-1))
        return (pulled + o["negative_weight"] * pushed).sum() + o["item_weight"] * related.sum()

    def _pooled(self, batch: Batch) -> Tensor:
        model, items = self.weights, self.history[batch.users]
        items = items[:, : int(self.lengths[batch.users].max())]
        is_real = (items >= 0) & (items != batch.items[:, :1])
        table = getattr(model, "extra", {}).get("history", model.item_embedding.weight)
        vectors = F.embedding(items.clamp(min=0), table) * is_real.unsqueeze(-1)
        count = is_real.sum(1, keepdim=True)
        if isinstance(model, YouTubeNet):
            return vectors.sum(1) / count.clamp(min=1)
        own, conv = model.user_embedding(batch.users), model.conv
        if conv.pooling == "mean":
            pooled = vectors.sum(1) / count.clamp(min=1)
        else:
            assert conv.pooling == "user_attention"
            assert model.attend_to_padding
            logits = torch.bmm(linear(conv.lin_key, vectors).tanh(), own.unsqueeze(2)).squeeze(2)
            logits = F.pad(logits * is_real, (0, self.history.size(1) - items.size(1)))
            pooled = torch.bmm(logits.softmax(1)[:, None, : items.size(1)], vectors).squeeze(1)
        return conv.gate * own + (1 - conv.gate) * linear(conv.lin, pooled)
