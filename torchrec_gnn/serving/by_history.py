"""Serving a model with a scorer, whose queries are histories where others' are vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.filtering import MixedScorer
from torchrec_gnn.histories import Scorer, as_columns, by_blocks_of, rows_of
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix, TopK, spmm, top_k_of_scores
from torchrec_gnn.serving.newcomers import totals
from torchrec_gnn.serving.ranking import Ranking, UserHistories
from torchrec_gnn.serving.shares import at, falls, mixed_shares, shares

if TYPE_CHECKING:
    from torchrec_gnn.graph import Graph


class Histories(NamedTuple):
    edges: Edges
    rows: Tensor


class HistoryRanking(Ranking):
    """It is also what makes its own queries, as `ByVectors` is for the other rankings."""

    def __init__(
        self, scorer: Scorer, graph: Graph, known: Pattern, users: Edges, is_linear: bool
    ) -> None:
        self.scorer, self.graph, self.known, self._users = scorer, graph, known, users
        self.untrained, self.bias, self._is_linear = graph.item_degree == 0, None, is_linear
        self.ranking = self.similarity = self
        self._width = max(graph.num_users, graph.num_items)

    def of_users(self, users: Tensor) -> Histories:
        return Histories(self._users, users)

    def of_histories(self, histories: UserHistories) -> Histories:
        rows = torch.arange(len(histories.users), device=histories.users.device)
        return Histories(Edges(histories.now.pattern, histories.now.weight), rows)

    def of_items(self, items: Tensor) -> tuple[Histories, Tensor]:
        """Each as a history of its own, and whether it says anything."""
        rows = torch.arange(len(items), device=items.device)
        alone = Pattern(rows, items, (len(items), self.graph.num_items))
        return Histories(Edges(alone), rows), self._has_trained_users[items]

    def parts(self, histories: UserHistories, items: Tensor) -> Tensor:
        """[entries, items]: what each entry adds to the scores of its row's `items`."""
        asked = histories.now, items, self._width
        if isinstance(self.scorer, MixedScorer):
            return mixed_shares(self.scorer, self._standing_in, *asked)
        if self._is_linear:
            return shares(lambda own: self.scorer(self._standing_in(own)), *asked)
        return falls(self._of_block, *asked)

    @cached_property
    def _has_trained_users(self) -> Tensor:
        items = self.known.col[self.graph.user_degree[self.known.row] > 0]
        return torch.bincount(items, minlength=self.graph.num_items) > 0

    def scores(self, vectors: Histories, items: Tensor) -> Tensor:
        return self._in_blocks(lambda scores, own: [scores.gather(1, own)], vectors, items)[0]

    def pairs(self, vectors: Histories, rows: Tensor, items: Tensor) -> Tensor:
        def of_rows(own: Tensor) -> Tensor:
            return self._of_block(rows_of(vectors.edges, vectors.rows[own]))

        return at(of_rows, rows, items.unsqueeze(1), self._width).squeeze(1)

    def columns(self, vectors: Histories, items: Tensor) -> Tensor:
        return self._in_blocks(lambda scores, _: [scores[:, items]], vectors, vectors.rows)[0]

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
            return work(self._of_block(histories), own)

        return by_blocks_of(*queries, of_block, given, self.graph.num_users)

    def _of_block(self, histories: SparseMatrix) -> Tensor:
        histories = self._standing_in(histories)
        scores = self.scorer(histories)
        scores[histories.pattern.row_lengths == 0] = self.graph.item_degree / self.graph.num_users
        return self._adjusted(scores, None) if self.untrained.any() else scores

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


class Overlap(Ranking):
    """Ranks users by the cosine of their histories. A query is a user's position."""

    def __init__(self, histories: Edges) -> None:
        pattern, weight = histories.pattern, histories.normalized(1, 0, torch.float32).weight
        weight = weight * totals(SparseMatrix(pattern, weight**2)).rsqrt()[pattern.row]
        self._edges, self._matrix = Edges(pattern, weight), SparseMatrix(pattern, weight)

    def _top(
        self, vectors: Tensor, among: Tensor | None, k: int, excluded: Pattern, rows: Tensor
    ) -> TopK:
        def best(histories: SparseMatrix, own_rows: Tensor) -> TopK:
            scores = spmm(self._matrix, as_columns(histories), among).T.contiguous()
            return top_k_of_scores(scores, k, excluded, own_rows)

        return TopK(*by_blocks_of(self._edges, vectors, best, rows))
