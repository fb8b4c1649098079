"""A catalogue's order for any query, with the untrained items last."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import (
    Pattern,
    SparseMatrix,
    TopK,
    in_blocks,
    sampled_scores,
    take,
    top_k,
    top_k_of_scores,
)
from torchrec_gnn.ops.search import Search
from torchrec_gnn.scores import MAX_PAIRS_AT_ONCE, Dot, Score
from torchrec_gnn.serving.entries import within

TYPICAL_QUERIES = 1000
CACHED_NUMBERS = 2**18  # looked-up vectors that are multiplied before they leave the CPU's cache


class Queries(NamedTuple):
    labels: list[str]
    """What the first column shows for each."""
    vectors: Any
    """From `Ranking.queries`; for a model with a scorer, histories."""
    excluded: Pattern
    rows: Tensor
    """Each query's row of `excluded`."""


class UserHistories(NamedTuple):
    """The rows of both matrices are in step with `users`, and their entries are sorted."""

    users: Tensor
    """Positions, and -1 for a new user."""
    before: SparseMatrix
    """What the run knew."""
    now: SparseMatrix
    """The same with what the request adds."""


def no_lists(rows: Tensor) -> TopK:
    nothing = rows.new_empty(len(rows), 0)
    return TopK(nothing.float(), nothing)


class Ranking:
    """Serves any `Score`, by calling it on every pair. `vectors` are as a model returns them."""

    is_reused = True
    """Whether enough requests will come to be worth a kernel, however small each is."""

    def __init__(self, score: Score, vectors: Mapping[str, Tensor], untrained: Tensor) -> None:
        if not all(part.isfinite().all() for part in vectors.values()):
            raise InputError("the run's vectors are not finite")
        self.score, self.items = score, score.prepare(vectors["item"])
        self.bias, self.untrained = vectors.get("item_bias"), untrained

    @staticmethod
    def of(score: Score, vectors: Mapping[str, Tensor], untrained: Tensor) -> Ranking:
        is_dot = type(score).forward is Dot.forward
        return (DotRanking if is_dot else Ranking)(score, vectors, untrained)

    def queries(self, vectors: Tensor) -> Tensor:
        return self.score.prepare(vectors)

    def top(self, queries: Queries, k: int, among: Tensor | None) -> TopK:
        """`among` holds sorted positions. None means all."""
        if not queries.labels or (among is not None and not len(among)):
            return no_lists(queries.rows)
        if among is None:
            return self._top(queries.vectors, None, k, queries.excluded, queries.rows)
        excluded = within(queries.excluded, queries.rows, among)
        rows = torch.arange(len(queries.rows), device=among.device)
        scores, found = self._top(queries.vectors, among, k, excluded, rows)
        return TopK(scores, among[found].masked_fill_(found < 0, -1))

    def scores(self, vectors: Any, items: Tensor) -> Tensor:
        """Of each query for its own row of `items`."""
        size = max(1, MAX_PAIRS_AT_ONCE // items.size(1))
        (scores,) = in_blocks(
            lambda q, own: [self.score.sampled(q, self.items, own)], size, vectors, items
        )
        return self._adjusted(scores, items)

    def pairs(self, vectors: Any, rows: Tensor, items: Tensor) -> Tensor:
        """Of each query in `rows` for the item in step with it, as `top` among all gives them."""
        scores = self._of_pairs(vectors, rows, items)
        scores = scores if self.bias is None else scores + self.bias[items]
        if len(lowered := self.untrained[items].nonzero().squeeze(1)):
            needed, slot = rows[lowered].unique(return_inverse=True)
            size = max(1, MAX_PAIRS_AT_ONCE // len(self.items))
            (fall,) = in_blocks(lambda own: [_fall(self._raw(own, None))], size, vectors[needed])
            scores[lowered] -= fall[slot, 0]
        return scores

    def columns(self, vectors: Any, items: Tensor) -> Tensor:
        """Of each query for all of these trained items."""
        return self._raw(vectors, items)

    def _of_pairs(self, vectors: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        def of_block(own_rows: Tensor, own_items: Tensor) -> list[Tensor]:
            return [self.score.pairs(take(vectors, own_rows), take(self.items, own_items))]

        size = CACHED_NUMBERS // vectors.size(1) if vectors.is_cpu else MAX_PAIRS_AT_ONCE
        return in_blocks(of_block, max(1, size), rows, items)[0]

    def _raw(self, vectors: Tensor, items: Tensor | None) -> Tensor:
        scores = self.score.all_pairs(vectors, take(self.items, items))
        return scores if self.bias is None else scores + take(self.bias, items)

    def _top(
        self, vectors: Any, among: Tensor | None, k: int, excluded: Pattern, rows: Tensor
    ) -> TopK:
        items = take(self.items, among)

        def best(block: Tensor, own_rows: Tensor) -> TopK:
            scores = self._adjusted(self.score.all_pairs(block, items), among)
            return top_k_of_scores(scores, k, excluded, own_rows)

        return TopK(*in_blocks(best, max(1, MAX_PAIRS_AT_ONCE // len(items)), vectors, rows))

    def _adjusted(self, scores: Tensor, items: Tensor | None) -> Tensor:
        if self.bias is not None:
            scores = scores + take(self.bias, items)
        return scores - take(self.untrained, items) * _fall(scores)


def _fall(scores: Tensor) -> Tensor:
    """What puts an untrained item below all others in its row."""
    low, high = scores.aminmax(dim=1, keepdim=True)
    return high - low + 1


class DotRanking(Ranking):
    """Biases and the fall of untrained items are further columns, so an inner product says all."""

    def __init__(self, score: Score, vectors: Mapping[str, Tensor], untrained: Tensor) -> None:
        super().__init__(score, vectors, untrained)
        bias = self.bias
        self.longest = float(self.items.norm(dim=1).max())
        self.bias_range = 0.0 if bias is None else float(bias.max() - bias.min())
        self.has_untrained = bool(untrained.any())
        further = [] if bias is None else [bias]
        further += [-untrained.to(self.items.dtype)] if self.has_untrained else []
        self.items = torch.column_stack([self.items, *further])
        self.typical = self.queries(vectors["user"][:: 1 + len(vectors["user"]) // TYPICAL_QUERIES])

    def queries(self, vectors: Tensor) -> Tensor:
        vectors = super().queries(vectors)
        # More than any two of this query's scores can differ by.
        fall = 2 * self.longest * vectors.norm(dim=1) + self.bias_range + 1
        vectors = vectors if self.bias is None else F.pad(vectors, (0, 1), value=1)
        return torch.column_stack([vectors, fall]) if self.has_untrained else vectors

    def scores(self, vectors: Tensor, items: Tensor) -> Tensor:
        return sampled_scores(vectors, self.items, items)

    def pairs(self, vectors: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        return self._of_pairs(vectors, rows, items)

    def _top(
        self, vectors: Tensor, among: Tensor | None, k: int, excluded: Pattern, rows: Tensor
    ) -> TopK:
        if self.is_reused and among is None and vectors.is_cpu and vectors.dtype == torch.float32:
            found = self._search(vectors.numpy(), k, excluded, rows.numpy())
            return TopK(*map(torch.from_numpy, found))
        return top_k(vectors, take(self.items, among), k, excluded, rows)

    @cached_property
    def _search(self) -> Search:
        return Search(self.items, like=self.typical)
