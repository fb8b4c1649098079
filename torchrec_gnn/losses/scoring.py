"""The step from a batch's vectors to its scores."""

from functools import cached_property

import torch
from torch import Tensor

from torchrec_gnn.batch import Vectors
from torchrec_gnn.ops import Dropout, take
from torchrec_gnn.scores import Score


class BatchScores:
    """Scores the pairs that a batch names, biases included."""

    def __init__(self, vectors: Vectors, score: Score, dropout: Dropout | None) -> None:
        self.vectors, self.score, self.local = vectors, score, vectors.local
        self.users = score.prepare(vectors.final.user)
        if dropout is not None and dropout.p:
            self.users = dropout(self.users, vectors.batch.user_slots())
        self.anchors = (
            self.users if self.local.related_users is None else self.users[: len(self.local)]
        )

    @cached_property
    def of_own_items(self) -> tuple[Tensor, ...]:
        """Each row's positive, own negatives and related items. One pass makes one gradient."""
        items, related = self.local.items, self.local.related_items
        sizes = [1, items.size(1) - 1, 0 if related is None else related.size(1)]
        items = items if related is None else torch.cat([items, related], dim=1)
        return self.of_items(items).split(sizes, dim=1)

    def positive_and_negatives(self) -> tuple[Tensor, Tensor]:
        """[rows, 1], and [rows, negatives] with each row's own negatives before the shared ones."""
        local, (positive, negatives, _) = self.local, self.of_own_items
        if local.shared is None:
            return positive, negatives
        shared = self.score.all_pairs(self.anchors, self._prepared(local.shared))
        shared = self._biased(shared, local.users.unsqueeze(1), local.shared)
        if local.ignored is not None:
            shared = shared.masked_fill(local.ignored, -torch.inf)
        return positive, torch.cat([negatives, shared], dim=1) if negatives.numel() else shared

    def of_items(self, items: Tensor) -> Tensor:
        """Each row's user against the items at these [rows, any] positions."""
        scores = self.score.sampled_unprepared(self.anchors, self.vectors.final.item, items)
        return self._biased(scores, self.local.users.unsqueeze(1), items)

    def of_users(self, users: Tensor) -> Tensor:
        """The users at these [rows, any] positions against each row's positive."""
        positives = self.local.items[:, :1]
        scores = self.score.pairs(take(self.users, users), self._prepared(positives))
        return self._biased(scores, users, positives)

    def _prepared(self, items: Tensor) -> Tensor:
        return self.score.prepare(take(self.vectors.final.item, items))

    def _biased(self, scores: Tensor, users: Tensor, items: Tensor) -> Tensor:
        if (bias := self.vectors.bias) is None:
            return scores
        return scores + take(bias.item, items) + take(bias.user, users)
