from typing import ClassVar

import torch
from torch import nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import GraphRecommender, Init, check_num_items, reset_table
from torchrec_gnn.models.history import histories
from torchrec_gnn.ops import Dropout, SparseMatrix, take
from torchrec_gnn.options import Count, Fraction, checked


class MultVAE(GraphRecommender):
    """`Mult-VAE <https://arxiv.org/abs/1802.05814>`_: a variational autoencoder of histories.

    Its last layer is linear, so a user's vector is that layer's input, and an item's its weights.

    Args:
        embedding_dim: The width of the encoder's and the decoder's hidden layer.
        input_dropout: On the history, after it is scaled to unit length.
    """

    rows: ClassVar = dict.fromkeys(
        ("input_embedding.weight", "item_embedding.weight", "item_bias"), "item"
    )

    @checked
    def __init__(
        self,
        num_items: Count,
        embedding_dim: Count = 600,
        latent_dim: Count = 200,
        input_dropout: Fraction = 0.5,
        init: Init = 0.01,
    ) -> None:
        super().__init__()
        self.num_items, self.init, self.dropout = num_items, init, Dropout(input_dropout)
        self.input_embedding = nn.Embedding(num_items, embedding_dim)
        self.item_embedding = nn.Embedding(num_items, embedding_dim)
        self.input_bias = nn.Parameter(torch.empty(embedding_dim))
        self.item_bias = nn.Parameter(torch.empty(num_items))
        self.encoder = nn.Linear(embedding_dim, 2 * latent_dim)
        self.decoder = nn.Linear(latent_dim, embedding_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for table in self.input_embedding, self.item_embedding:
            reset_table(table.weight, self.init)
        for layer in self.encoder, self.decoder:
            nn.init.xavier_uniform_(layer.weight)
        for bias in self.input_bias, self.item_bias, self.encoder.bias, self.decoder.bias:
            nn.init.zeros_(bias)

    check = check_num_items

    def encode(self, graph: Graph, request: Request) -> Vectors:
        inputs, outputs = self.input_embedding.weight, self.item_embedding.weight
        # An autoencoder is shown what it is to predict.
        edges = histories(graph, request._replace(positives=None))
        pattern, weight = edges.pattern, edges.normalized(0, 0, inputs.dtype).weight
        squares = weight.new_zeros(pattern.shape[0]).index_add_(0, pattern.row, weight**2)
        weight = self.dropout(weight * take(squares.clamp(min=1e-30).rsqrt(), pattern.row))
        hidden = self.send(SparseMatrix(pattern, weight), inputs)[0] + self.input_bias
        mean, log_variance = self.encoder(hidden.tanh()).chunk(2, dim=1)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        rows = Pair(self.decoder(code).tanh(), take(outputs, request.items))
        bias = Pair(mean.new_zeros(len(mean)), take(self.item_bias, request.items))
        tables, posterior = (inputs, outputs), (mean, log_variance)
        return Vectors(request, rows, rows, tables, bias, posterior=posterior)
