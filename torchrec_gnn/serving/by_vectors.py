"""The queries of a model with vectors: for a user, a new user's history, or an item."""

from functools import cached_property

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern
from torchrec_gnn.scores import Cosine
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.newcomers import Newcomers
from torchrec_gnn.serving.ranking import Ranking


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
            users = torch.where(is_cold.unsqueeze(1), self._newcomers.users(known), users)
        self.users = self.ranking.queries(users)

    def of_users(self, users: Tensor) -> Tensor:
        return self.users.index_select(0, users)

    def of_histories(self, histories: Pattern) -> Tensor:
        return self.ranking.queries(self._newcomers.users(histories))

    def of_items(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Queries for `similarity`, and whether each says anything."""
        vectors = self._newcomers.items[items, : self._width]
        return self.similarity.queries(vectors), vectors.any(1)

    @cached_property
    def similarity(self) -> Ranking:
        vectors = dict.fromkeys(("user", "item"), self._newcomers.items[:, : self._width])
        ranking = Ranking.of(Cosine(), vectors, self.ranking.untrained)
        ranking.is_reused = self.ranking.is_reused
        return ranking
