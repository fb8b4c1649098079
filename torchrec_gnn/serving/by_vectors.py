"""The queries of a model with vectors: for a user, a new user's history, or an item."""

from functools import cached_property

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern, SparseMatrix, in_blocks, spmm
from torchrec_gnn.scores import Cosine
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.newcomers import Newcomers, totals
from torchrec_gnn.serving.ranking import Ranking, UserHistories

MAX_BLOCK_NUMBERS = 2**20


class ByVectors:
    def __init__(self, learnt: Learnt, trained: Pattern, known: Pattern) -> None:
        device, (num_users, num_items) = known.row.device, known.shape
        vectors = {name: part.to(device) for name, part in learnt.vectors.items()}
        untrained = torch.bincount(trained.col, minlength=num_items) == 0
        self.ranking = Ranking.of(learnt.score.to(device).requires_grad_(False), vectors, untrained)
        self._newcomers = Newcomers(vectors, trained, known, learnt.embeds_new_items)
        self._width = vectors["item"].size(1) - learnt.own_columns
        users, is_cold = vectors["user"], torch.bincount(trained.row, minlength=num_users) == 0
        if is_cold.any():
            histories = SparseMatrix(known, users.new_ones(len(known)))
            users = torch.where(is_cold.unsqueeze(1), self._newcomers.users(histories), users)
        self._unprepared, self.users = users, self.ranking.queries(users)

    def of_users(self, users: Tensor) -> Tensor:
        return self.users.index_select(0, users)

    def of_histories(self, histories: UserHistories) -> Tensor:
        """A known user keeps what their vector has beyond their old history's, by the share of
        the old in the whole.
        """
        vectors = self._newcomers.users(histories.now)
        if len(histories.before.pattern):
            kept = _share(totals(histories.before), totals(histories.now))
            vectors = vectors + kept * self._residuals(histories)
        return self.ranking.queries(vectors)

    def parts(self, histories: UserHistories, items: Tensor) -> Tensor:
        """[entries, items]: how far the scores of a row's `items` fall without each entry."""
        now, sources = histories.now, self._newcomers.items
        scores = self.ranking.scores(self.of_histories(histories), items)
        residuals, before = self._residuals(histories), totals(histories.before)
        # In float32, nothing would be left of the others once a heavy item is taken away.
        exact = SparseMatrix(now.pattern, now.weight.double())
        used, slot = now.pattern.col.unique(return_inverse=True)
        narrow = Pattern.of_rows(now.pattern.row, slot, (now.shape[0], len(used)))
        sums = spmm(SparseMatrix(narrow, exact.weight), sources[used].double())
        total, squares = totals(exact), totals(SparseMatrix(now.pattern, exact.weight**2))

        def falls(row: Tensor, own: Tensor, weight: Tensor) -> list[Tensor]:
            rest = total[row] - weight
            factor = torch.where(rest > 0, 1 / rest, 0)
            means = (sums[row] - weight.unsqueeze(1) * sources[own]) * factor.unsqueeze(1)
            spread = ((squares[row] - weight**2) * factor**2).clamp(max=1)
            vectors = self._newcomers.of_means(means.to(sources), spread.to(sources))
            vectors += _share(before[row], rest.to(before)) * residuals[row]
            return [scores[row] - self.ranking.scores(self.ranking.queries(vectors), items[row])]

        size = max(1, MAX_BLOCK_NUMBERS // sources.size(1))
        return in_blocks(falls, size, now.pattern.row, now.pattern.col, exact.weight)[0]

    def _residuals(self, histories: UserHistories) -> Tensor:
        return self._unprepared[histories.users] - self._newcomers.users(histories.before)

    def of_items(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Queries for `similarity`, and whether each says anything."""
        vectors = self._newcomers.items[items, : self._width]
        return self.similarity.queries(vectors), vectors.any(1)

    @cached_property
    def similarity(self) -> Ranking:
        return self._by_cosine(self._newcomers.items, self.ranking.untrained)

    @cached_property
    def user_similarity(self) -> Ranking:
        """Its `items` are the users."""
        return self._by_cosine(
            self._unprepared, torch.zeros_like(self.users[:, 0], dtype=torch.bool)
        )

    def _by_cosine(self, vectors: Tensor, untrained: Tensor) -> Ranking:
        both = dict.fromkeys(("user", "item"), vectors[:, : self._width])
        ranking = Ranking.of(Cosine(), both, untrained)
        ranking.is_reused = self.ranking.is_reused
        return ranking


def _share(before: Tensor, now: Tensor) -> Tensor:
    return torch.where(before > 0, (before / now).clamp(max=1), 0).unsqueeze(1)
