"""A short list for each of some users, on which settings are quick to try against a hold-out."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchrec_gnn.batch import Pair
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import by_blocks_of
from torchrec_gnn.ops import Pattern, SparseMatrix, top_k

MAX_USERS, LENGTH = 6000, 200
JUDGED = 20
PRIOR = 0.1  # how hard each whitened weight is pulled to 0, in users
FLOOR = 1e-5  # under the variance of a direction in which the features nearly repeat each other


class Candidates:
    """The best unseen items by `vectors`, for users who have one in `held_out`."""

    def __init__(self, graph: Graph, vectors: Pair, held_out: Pattern) -> None:
        users = held_out.row_lengths.nonzero().squeeze(1)
        self.graph, self.users = graph, users[:: -(-len(users) // MAX_USERS)]
        queries = vectors.user[self.users]
        items = top_k(queries, vectors.item, LENGTH, graph.interactions, self.users).indices
        self.items, self.is_offered = items.clamp(min=0), items >= 0
        rows = self.users.unsqueeze(1)
        self.shares = held_out.contains(rows, items) / held_out.row_lengths[rows]
        """What each candidate would add to its user's recall."""

    def scored_by(self, score: Callable[[SparseMatrix, Tensor], Tensor]) -> Tensor:
        """`score` gets a block of the users' histories, and their candidates."""
        return by_blocks_of(
            self.graph.to_users, self.users, lambda *block: [score(*block)], self.items
        )[0]

    def quality(self, scores: Tensor) -> float:
        """Recall at the top of the lists, with each rank discounted as in NDCG."""
        top = scores.masked_fill(~self.is_offered, -torch.inf).topk(min(JUDGED, scores.size(1)))
        discounts = torch.arange(2, 2 + top.indices.size(1), device=scores.device).log2()
        return float((self.shares.gather(1, top.indices) / discounts).sum())

    def weights(self, features: Tensor) -> Tensor:
        """What turns [users, candidates, any] into the logit of being held out."""
        return softmax_regression(features, self.shares, self.is_offered).to(features)


def softmax_regression(features: Tensor, shares: Tensor, is_offered: Tensor) -> Tensor:
    """The w that maximises Σ shares · ln softmax(features · w), each list having its own softmax.

    Args:
        features: [lists, candidates, weights].
        shares: [lists, candidates], as is `is_offered`, which is false for padding.
    """
    told = shares.any(1)
    if not told.any():
        return features.new_zeros(features.size(2))
    features, shares, is_offered = features[told].double(), shares[told], is_offered[told]
    counted = is_offered.unsqueeze(2)
    features -= (features * counted).sum(1, keepdim=True) / counted.sum(1, keepdim=True)
    whitening = _whitening(features[is_offered])
    features, weights = features @ whitening, whitening.new_zeros(len(whitening)).requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = (features @ weights).masked_fill(~is_offered, -1e9)
        total = PRIOR * weights.square().sum() - (logits.log_softmax(1) * shares).sum()
        (mean := total / len(shares)).backward()
        return mean

    optimizer.step(loss)
    return whitening @ weights.detach()


def _whitening(rows: Tensor) -> Tensor:
    """What makes these centred rows uncorrelated. A column that barely varies is left out."""
    spread = rows.square().mean(0).sqrt()
    scale = torch.where(spread > FLOOR, 1 / spread, 0)
    variances, axes = torch.linalg.eigh((rows * scale).T @ (rows * scale) / len(rows))
    return scale.unsqueeze(1) * axes / (variances + FLOOR).sqrt()
