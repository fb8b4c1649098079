"""Serving a training-free model, whose queries are histories where others' are vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.models.training_free import TrainingFree, rows_of, rows_per_block
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern, TopK, in_blocks, top_k_of_scores
from torchrec_gnn.serving.ranking import Ranking

if TYPE_CHECKING:
    from torchrec_gnn.graph import Graph


class Histories(NamedTuple):
    edges: Edges
    rows: Tensor


class HistoryRanking(Ranking):
    """It is also what makes its own queries, as `ByVectors` is for the other rankings."""

    def __init__(self, model: TrainingFree, graph: Graph, known: Pattern) -> None:
        self.model, self.graph, self.known = model, graph, known
        self.untrained, self.bias = graph.item_degree == 0, None
        self.ranking = self.similarity = self
        # A user's history is what the model learnt of them, or else all that is known.
        trained, is_cold = graph.to_users, (graph.user_degree == 0)[known.row]
        late = self._standing_in(known.row[is_cold], known.col[is_cold])
        own = (
            trained.pattern.row,
            trained.pattern.col,
            trained.normalized(0, 0, late[2].dtype).weight,
        )
        self._users = self._edges(graph.num_users, *map(torch.cat, zip(own, late, strict=True)))

    def of_users(self, users: Tensor) -> Histories:
        return Histories(self._users, users)

    def of_histories(self, histories: Pattern) -> Histories:
        count = histories.shape[0]
        edges = self._edges(count, *self._standing_in(histories.row, histories.col))
        return Histories(edges, torch.arange(count, device=histories.row.device))

    def of_items(self, items: Tensor) -> tuple[Histories, Tensor]:
        """Each as a history of its own, and whether it says anything."""
        rows = torch.arange(len(items), device=items.device)
        queries = self.of_histories(Pattern(rows, items, (len(items), self.graph.num_items)))
        return queries, queries.edges.pattern.row_lengths > 0

    def scores(self, vectors: Histories, items: Tensor) -> Tensor:
        return self._in_blocks(lambda scores, own: [scores.gather(1, own)], vectors, items)[0]

    def _top(
        self, vectors: Histories, among: Tensor | None, k: int, excluded: Pattern, rows: Tensor
    ) -> TopK:
        def best(scores: Tensor, own_rows: Tensor) -> TopK:
            return top_k_of_scores(
                scores if among is None else scores[:, among], k, excluded, own_rows
            )

        return TopK(*self._in_blocks(best, vectors, rows))

    @torch.no_grad()
    def _in_blocks(self, work: Callable, queries: Histories, given: Tensor) -> list[Tensor]:
        def of_block(rows: Tensor, own: Tensor) -> list[Tensor]:
            scores = self.model.scores(self.graph, rows_of(queries.edges, rows))
            is_empty = queries.edges.pattern.row_lengths[rows] == 0
            scores[is_empty] = self.graph.item_degree / self.graph.num_users
            return work(self._adjusted(scores, None) if self.untrained.any() else scores, own)

        return in_blocks(of_block, rows_per_block(self.graph), queries.rows, given)

    def _standing_in(self, rows: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """These entries, with each untrained item's shared out over its users' trained items."""
        is_new, trained = self.untrained[items], self.graph.interactions
        owner, entry = (by_item := self.known.transposed).entries_of(items[is_new])
        users = by_item.compressed.indices[entry].long()
        second, entry = trained.entries_of(users)
        shares = (
            1 / (by_item.row_lengths[items[is_new]][owner] * trained.row_lengths[users])[second]
        )
        kept = rows[~is_new], items[~is_new], shares.new_ones(int((~is_new).sum()))
        added = rows[is_new][owner][second], trained.compressed.indices[entry].long(), shares
        rows, items, weights = map(torch.cat, zip(kept, added, strict=True))
        return rows, items, weights

    def _edges(self, count: int, rows: Tensor, items: Tensor, weights: Tensor) -> Edges:
        return Edges(Pattern(rows, items, (count, self.graph.num_items)), weights)
