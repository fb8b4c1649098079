"""Serving a model with a scorer, whose queries are histories where others' are vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.histories import Scorer, as_columns, by_blocks_of
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix, TopK, spmm, top_k_of_scores
from torchrec_gnn.serving.ranking import Ranking

if TYPE_CHECKING:
    from torchrec_gnn.graph import Graph


class Histories(NamedTuple):
    edges: Edges
    rows: Tensor


class HistoryRanking(Ranking):
    """It is also what makes its own queries, as `ByVectors` is for the other rankings."""

    def __init__(self, scorer: Scorer, graph: Graph, known: Pattern) -> None:
        self.scorer, self.graph, self.known = scorer, graph, known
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
        return queries, self._has_trained_users[items]

    @cached_property
    def _has_trained_users(self) -> Tensor:
        items = self.known.col[self.graph.user_degree[self.known.row] > 0]
        return torch.bincount(items, minlength=self.graph.num_items) > 0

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

    def _in_blocks(self, work: Callable, queries: Histories, given: Tensor) -> list[Tensor]:
        def of_block(histories: SparseMatrix, own: Tensor) -> list[Tensor]:
            histories = self._standing_in(histories)
            scores = self.scorer(histories)
            scores[histories.pattern.row_lengths == 0] = (
                self.graph.item_degree / self.graph.num_users
            )
            return work(self._adjusted(scores, None) if self.untrained.any() else scores, own)

        return by_blocks_of(*queries, of_block, given, self.graph.num_users)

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
