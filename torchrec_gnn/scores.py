"""How a user's and an item's vector become a score."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from torchrec_gnn.ops import Pattern, TopK, sampled_scores, top_k
from torchrec_gnn.options import Described

ScoreName = Literal["dot", "cosine"]


class Dot(nn.Module, Described):
    """The inner product."""

    def prepare(self, vectors: Tensor) -> Tensor:
        """The vectors whose plain inner product is this score."""
        return vectors

    def sampled(self, users: Tensor, items: Tensor, index: Tensor) -> Tensor:
        """User `b` against the items `index[b]`."""
        return sampled_scores(self.prepare(users), self.prepare(items), index)

    def top_k(self, users: Tensor, items: Tensor, k: int, seen: Pattern, rows: Tensor) -> TopK:
        """The best items for each of `users`, who are the rows `rows` of `seen`."""
        return top_k(self.prepare(users), self.prepare(items), k, seen, rows)


class Cosine(Dot):
    """The inner product of unit vectors."""

    def prepare(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1)


SCORES = {"dot": Dot, "cosine": Cosine}
