import logging
from typing import ClassVar, Literal, cast

import torch
from torch import Tensor, nn

from torchrec_gnn.batch import Pair, Request, Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import GraphRecommender
from torchrec_gnn.models.blocks import Block, Neighborhoods, numbered
from torchrec_gnn.models.item_inputs import ItemInputs
from torchrec_gnn.nn.base import transform
from torchrec_gnn.nn.pinsage_conv import PinSAGEConv, Pooling
from torchrec_gnn.ops import TopK, draw_present, most_visited, take
from torchrec_gnn.options import Count, Fraction, UpToOne, Whole, checked

log = logging.getLogger(__name__)

ITEMS_PER_BLOCK = 2**14
# Two items of one user share neighbours because of that very user. Left to learn as fast as the
# inputs, the layers fit that shortcut, and the inputs never learn what is alike.
HEAD_SHARE = 0.05


class PinSAGE(GraphRecommender):
    """`PinSAGE <https://arxiv.org/abs/1806.01973>`_ embeds items from their content and the items
    that random walks from them visit most. A user is the mean of their items' vectors.

    Args:
        num_features: The width of the items' `x`, dense or sparse; 0 for none.
        hidden_dim: The width of the layers; `embedding_dim` is that of the inputs and the output.
        num_neighbors: T, the size of a neighbourhood.
        num_walks: Per item. Each has up to `max_hops` item-user-item hops, and ends after any one
            of them with probability `stop`.
        use_ids: Learn a vector per item as a further input; "auto" does so where there are fewer
            features than `embedding_dim`, too few to tell items apart.
        skip: Add the inputs to the output. The paper does not, and then new items fare worse.
        feature_dropout: On the items' `x`.
        cold_rate: The share of items that training treats as new, without neighbours, id or degree,
            so that the model learns to embed such items. It applies only with features.
        hide_targets: Cut the links between each row's query and its positive in training.
    """

    rows: ClassVar = {"inputs.ids": "item", "inputs.projection": "feature"}
    vectors_to_embed = 2

    @checked
    def __init__(
        self,
        num_items: Count,
        num_features: Whole = 0,
        embedding_dim: Count = 64,
        hidden_dim: Count = 64,
        num_layers: Count = 2,
        num_neighbors: Count = 10,
        num_walks: Count = 200,
        max_hops: Count = 2,
        stop: UpToOne = 0.5,
        pooling: Pooling = "importance",
        use_ids: bool | Literal["auto"] = "auto",
        skip: bool = True,
        feature_dropout: Fraction = 0.5,
        cold_rate: Fraction = 0.5,
        hide_targets: bool = True,
    ) -> None:
        super().__init__()
        self.num_items, self.embeds_new_items = num_items, num_features > 0
        self.walks, self.pooling = (num_neighbors, num_walks, max_hops, stop), pooling
        self.cold_rate, self.hide_targets = cold_rate if num_features else 0.0, hide_targets
        use_ids = num_features < embedding_dim if use_ids == "auto" else use_ids
        self.inputs = ItemInputs(
            num_items if use_ids else 0, num_features, embedding_dim, feature_dropout
        )
        widths = [embedding_dim] + [hidden_dim] * (num_layers - 1)
        self.convs = nn.ModuleList(
            PinSAGEConv(width, hidden_dim, pooling=pooling) for width in widths
        )
        # A layer's output has unit length. Scaled to entries of about 1, it is not drowned by the
        # next layer's bias, which Adam moves by the same step whatever the scale.
        self.gain = hidden_dim**0.5
        self.head = nn.Sequential(
            nn.Linear(hidden_dim, hidden_dim),
            nn.ReLU(),
            nn.Linear(hidden_dim, embedding_dim, bias=False),
        )
        self.skip = skip
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.skip:  # start from the inputs alone, which already say what is alike
            nn.init.zeros_(cast(nn.Linear, self.head[-1]).weight)

    def start_from(self, graph: Graph) -> None:
        if self.num_items != graph.num_items:
            raise InputError(
                f"the model was built for {self.num_items} items, "
                f"but the graph has {graph.num_items}"
            )
        if graph.item_features is None:
            return
        if len(self.inputs.projection):
            self.inputs.start_from(graph.item_features)
        else:
            log.warning("PinSAGE ignores the items' features, as it was built with num_features=0.")

    def check(self, graph: Graph) -> None:
        self.inputs.check(graph)

    def neighborhoods(self, graph: Graph) -> TopK:
        """Each item's most visited items and their visit counts; fixed for a graph."""
        items = graph.interactions.transposed
        return items.memo(("walks", self.walks), lambda: most_visited(items, *self.walks))

    def encode(self, graph: Graph, request: Request) -> Vectors:
        if request.users is None:
            items = self.embed_all_items(graph)
            final = Pair(self.pool_history(items, graph.to_users), items)
            return Vectors(request, final, initial=final, tables=self.inputs.tables)
        queries = self._queries(graph, request.users, request)
        hidden = None
        if self.training and self.hide_targets and request.positives is not None:
            hidden = torch.stack([queries, request.positives])
            if request.batch and (whole := request.batch.whole) and whole.queries is not None:
                hidden = torch.stack([whole.queries, whole.positives])
        if request.items is None:
            items = self.embed_items(graph, None, hidden)
            users = take(items, queries)
        else:
            vectors = self.embed_items(graph, torch.cat([queries, request.items]), hidden)
            users, items = vectors.split([len(queries), len(request.items)])
        if request.positives is not None:  # a user with no other item has nothing to ask with
            users = users * (queries != request.positives).unsqueeze(1)
        final = Pair(users, items)
        return Vectors(request, final, initial=final, tables=self.inputs.tables)

    def embed_items(
        self, graph: Graph, items: Tensor | None, hidden: Tensor | None = None
    ) -> Tensor:
        """Just these items, through their computation graph.

        `hidden` is [2, pairs] of items, whose links are cut both ways.
        """
        device, cold = graph.interactions.row.device, None
        if self.training and self.cold_rate:
            cold = torch.rand(graph.num_items, device=device) < self.cold_rate
        no_pairs = torch.empty(0, dtype=torch.long, device=device)
        ends = no_pairs if hidden is None else hidden.flatten()
        other_ends, nodes, position = ends.roll(len(ends) // 2), None, None
        if items is not None:
            nodes, position = numbered(items, graph.num_items)
        blocks: list[Block] = []
        for _ in self.convs:
            block = self._pooled(graph).block(nodes, (ends, other_ends), cold)
            blocks.insert(0, block)
            nodes = block.inputs
        h = inputs = self.inputs(graph, nodes, cold)
        for conv, block in zip(cast(list[PinSAGEConv], self.convs), blocks, strict=True):
            h = conv.convolve(h, take(h, block.targets), block.matrix, self.gain)
            inputs = take(inputs, block.targets)
        return take(self._output(h, inputs), position)

    def embed_all_items(self, graph: Graph) -> Tensor:
        """Layer by layer, so that no item's layer is computed twice."""
        self.inputs.check_finite(graph)
        device = graph.interactions.row.device
        runs = torch.arange(graph.num_items, device=device).split(ITEMS_PER_BLOCK)
        h = inputs = torch.cat([self.inputs(graph, items) for items in runs])
        blocks = [self._pooled(graph).block(items) for items in runs]
        for conv in cast(list[PinSAGEConv], self.convs):
            parts = [
                conv.convolve(take(h, block.inputs), take(h, own), block.matrix, self.gain)
                for block, own in zip(blocks, runs, strict=True)
            ]
            h = torch.cat(parts)
        return self._output(h, inputs)

    def _output(self, h: Tensor, inputs: Tensor) -> Tensor:
        h = transform(self.head[-1], transform(self.head[0], h, slope=0))
        return torch.add(inputs * inputs.size(1) ** -0.5, h, alpha=HEAD_SHARE) if self.skip else h

    def _pooled(self, graph: Graph) -> Neighborhoods:
        dtype = self.inputs.degree.dtype

        def build() -> Neighborhoods:
            visits, neighbors = self.neighborhoods(graph)
            weights = visits if self.pooling == "importance" else torch.ones_like(visits)
            return Neighborhoods(neighbors, weights.to(dtype), as_shares=self.pooling != "max")

        return graph.interactions.memo(("pooled", self.walks, self.pooling, dtype), build)

    def _queries(self, graph: Graph, users: Tensor, request: Request) -> Tensor:
        """One item stands in for each user: on average, their mean."""
        given = request.batch.queries if request.batch else None
        if given is not None and len(given) == len(users):
            return given
        queries = draw_present(graph.interactions, users, None, other_than=request.positives)
        if given is not None:
            queries[: len(given)] = given
        return queries
