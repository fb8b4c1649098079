"""Serving a training-free model, whose queries are histories where others' are vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.models.training_free import TrainingFree, as_columns, rows_of, rows_per_block
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern, SparseMatrix, TopK, in_blocks, spmm, top_k_of_scores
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
        trained, is_cold = graph.to_users.pattern, (graph.user_degree == 0)[known.row]
        rows, items = (
            torch.cat([own, late[is_cold]])
            for own, late in ((trained.row, known.row), (trained.col, known.col))
        )
        weight = graph.to_users.weight
        weight = weight if weight is None else F.pad(weight, (0, len(rows) - len(weight)), value=1)
        self._users = Edges(Pattern(rows, items, known.shape), weight)

    def of_users(self, users: Tensor) -> Histories:
        return Histories(self._users, users)

    def of_histories(self, histories: Pattern) -> Histories:
        rows = torch.arange(histories.shape[0], device=histories.row.device)
        return Histories(Edges(histories), rows)

    def of_items(self, items: Tensor) -> tuple[Histories, Tensor]:
        """Each as a history of its own, and whether it says anything."""
        rows = torch.arange(len(items), device=items.device)
        queries = self.of_histories(Pattern(rows, items, (len(items), self.graph.num_items)))
        of_trained_users = self.known.col[self.graph.user_degree[self.known.row] > 0]
        return queries, torch.isin(items, of_trained_users)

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
            histories = self._standing_in(rows_of(queries.edges, rows))
            scores, is_empty = (
                self.model.scores(self.graph, histories),
                histories.pattern.row_lengths == 0,
            )
            scores[is_empty] = self.graph.item_degree / self.graph.num_users
            return work(self._adjusted(scores, None) if self.untrained.any() else scores, own)

        return in_blocks(of_block, rows_per_block(self.graph), queries.rows, given)

    def _standing_in(self, histories: SparseMatrix) -> SparseMatrix:
        """With each untrained item's weight shared out over its users' trained items."""
        if not self.untrained[histories.pattern.col].any():
            return histories
        columns, is_new = as_columns(histories), self.untrained.unsqueeze(1)
        users = spmm(Edges(self.known).normalized(0, 1, columns.dtype), columns * is_new)
        items = spmm(self.graph.to_items.normalized(0, 1, columns.dtype), users)
        dense = (items + columns * ~is_new).T
        rows, items = dense.nonzero(as_tuple=True)
        return SparseMatrix(Pattern.of_rows(rows, items, histories.shape), dense[rows, items])
