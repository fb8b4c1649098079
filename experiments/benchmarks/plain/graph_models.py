"""The models that propagate over the whole graph, as one CSR matrix that is normalised once."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import LGConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.nn.models import LightGCN
from torch_geometric.utils import add_self_loops, degree, to_torch_csr_tensor

from experiments.benchmarks.plain.base import Plain, linear
from torchrec_gnn.batch import Batch
from torchrec_gnn.ops import Pattern
from torchrec_gnn.training import Trainer


def joint_edges(pairs: Pattern) -> Tensor:
    """Both directions, with the items numbered after the users."""
    edges = torch.stack([pairs.row, pairs.col + pairs.shape[0]])
    return torch.cat([edges, edges.flip(0)], dim=1)


def symmetric_matrix(edges: Tensor, num_nodes: int) -> Tensor:
    edges, weight = gcn_norm(edges, num_nodes=num_nodes, add_self_loops=False)
    return to_torch_csr_tensor(edges, weight, size=num_nodes)


def mean_matrix(edges: Tensor, num_nodes: int, loops: bool) -> Tensor:
    edges = add_self_loops(edges, num_nodes=num_nodes)[0] if loops else edges
    return to_torch_csr_tensor(edges, 1 / degree(edges[0], num_nodes)[edges[0]], size=num_nodes)


class JointGraph(Plain):
    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.table = nn.Parameter(torch.cat(self.weights.tables).detach())
        del self.weights.user_embedding, self.weights.item_embedding
        self.edges = joint_edges(self.graph.interactions)
        self.propagation = LGConv(normalize=False)

    def nodes(self, batch: Batch) -> Tensor:
        return torch.column_stack([batch.users, batch.items + self.graph.num_users])


class TunedPyG(JointGraph):
    """PyG's own `LightGCN`, with `normalize=False`."""

    name = "tuned PyG"

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.matrix = symmetric_matrix(self.edges, len(self.table))
        self.model = LightGCN(*self.table.shape, self.weights.num_layers, normalize=False)
        self.model.to(self.table.device).embedding.weight = self.table

    def loss(self, batch: Batch) -> Tensor:
        users, items = batch.users, batch.items.T.flatten() + self.graph.num_users
        scores = self.model(self.matrix, torch.stack([users.repeat(2), items]))
        weight = self.options["l2_weight"] / 2  # PyG's penalty lacks the paper's factor of a half
        nodes = torch.cat([users, items])
        return self.model.recommendation_loss(*scores.chunk(2), node_id=nodes, lambda_reg=weight)


class PlainNGCF(JointGraph):
    name = "plain PyG on CSR"

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.matrix = mean_matrix(self.edges, len(self.table), loops=True)

    def loss(self, batch: Batch) -> Tensor:
        x: Tensor = self.table
        nodes = self.nodes(batch)
        rows = [F.embedding(nodes, x)]
        for conv in self.weights.convs:
            x = ngcf_layer(conv, self.propagation(x, self.matrix), x)
            x = F.dropout(x, self.weights.message_dropout.p, self.training)
            rows.append(F.normalize(F.embedding(nodes, x), dim=-1))
        return self.bpr(torch.cat(rows, dim=-1), rows[0])


class PlainSAGE(JointGraph):
    name = "plain PyG on CSR"

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self.matrix = mean_matrix(self.edges, len(self.table), loops=False)

    def loss(self, batch: Batch) -> Tensor:
        x: Tensor = self.table
        nodes = self.nodes(batch)
        for conv in self.weights.convs:
            x = sage_layer(conv, self.propagation(x, self.matrix), x)
        return self.bpr(F.embedding(nodes, x), F.embedding(nodes, self.table))


def ngcf_layer(conv: Any, side: Tensor, x: Tensor) -> Tensor:
    first, second = linear(conv.lin_sum, side), linear(conv.lin_product, side * x)
    return F.leaky_relu(first, 0.2) + F.leaky_relu(second, 0.2)


def sage_layer(conv: Any, mean: Tensor, x: Tensor) -> Tensor:
    out = linear(conv.lin, torch.cat([x, mean], dim=1))
    return out.relu() if conv.relu else out
