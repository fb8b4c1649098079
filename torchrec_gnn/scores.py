"""How a user's and an item's vector become a score."""

from typing import Literal

import torch
from torch import Tensor, nn

from torchrec_gnn.errors import DivergedError, InputError
from torchrec_gnn.ops import (
    Pattern,
    TopK,
    in_blocks,
    linear,
    sampled_scores,
    take,
    top_k,
    top_k_of_scores,
    unit,
)
from torchrec_gnn.options import Described

ScoreName = Literal["dot", "cosine"]

MAX_PAIRS_AT_ONCE = 2**18


class Score(nn.Module, Described):
    """The base of a learnt score function. A subclass implements `forward`.

    The other methods take vectors that have been through `prepare`.
    """

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Two tensors of the same shape [..., width] to scores [...]."""
        raise NotImplementedError

    def prepare(self, vectors: Tensor) -> Tensor:
        """What is done to each vector once, whatever it is then paired with."""
        return vectors

    def pairs(self, users: Tensor, items: Tensor) -> Tensor:
        """`forward`, on tensors that broadcast."""
        users, items = torch.broadcast_tensors(users, items)
        scores = self(users, items)
        if scores.shape != users.shape[:-1]:
            raise InputError(
                f"{type(self).__name__} should give one score per pair, of shape "
                f"{tuple(users.shape[:-1])}, but gave {tuple(scores.shape)}"
            )
        return scores

    def sampled(self, users: Tensor, items: Tensor, index: Tensor) -> Tensor:
        """User `b` against the items `index[b]`."""
        return self.pairs(users.unsqueeze(1), take(items, index))

    def sampled_unprepared(self, users: Tensor, items: Tensor, index: Tensor) -> Tensor:
        """`sampled`, for items that have not been through `prepare`."""
        return self.sampled(users, self.prepare(items), index)

    def all_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        blocks = users.split(max(1, MAX_PAIRS_AT_ONCE // len(items)))
        return torch.cat([self.pairs(block.unsqueeze(1), items) for block in blocks])

    def top_k(
        self, users: Tensor, items: Tensor, bias: Tensor | None, k: int, seen: Pattern, rows: Tensor
    ) -> TopK:
        """The best items, `bias` added, for each of `users`, who are the rows `rows` of `seen`."""

        def best(block: Tensor, own_rows: Tensor) -> TopK:
            scores = self.all_pairs(block, items) + (0 if bias is None else bias)
            if not scores.isfinite().all():
                raise DivergedError("the model's scores are not finite")
            return top_k_of_scores(scores, k, seen, own_rows)

        return TopK(*in_blocks(best, max(1, MAX_PAIRS_AT_ONCE // len(items)), users, rows))


class Dot(Score):
    """The inner product, which the fast primitives are built for."""

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (users * items).sum(-1)

    def sampled(self, users: Tensor, items: Tensor, index: Tensor) -> Tensor:
        return sampled_scores(users, items, index)

    def all_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        return linear(users, items)

    def top_k(
        self, users: Tensor, items: Tensor, bias: Tensor | None, k: int, seen: Pattern, rows: Tensor
    ) -> TopK:
        if bias is not None:
            users = torch.cat([users, users.new_ones(len(users), 1)], dim=1)
            items = torch.cat([items, bias.unsqueeze(1)], dim=1)
        if not torch.isfinite(users.norm(dim=1).max() * items.norm(dim=1).max()):
            raise DivergedError("the model's scores are not finite")
        return top_k(users, items, k, seen, rows)


class Cosine(Dot):
    """The inner product of unit vectors."""

    def prepare(self, vectors: Tensor) -> Tensor:
        return unit(vectors)

    def sampled_unprepared(self, users: Tensor, items: Tensor, index: Tensor) -> Tensor:
        if type(self) is not Cosine:  # a subclass may prepare or score in its own way
            return super().sampled_unprepared(users, items, index)
        return sampled_scores(users, items, index, as_units=True)


def as_score(score: ScoreName | Score) -> Score:
    return score if isinstance(score, Score) else {"dot": Dot, "cosine": Cosine}[score]()
