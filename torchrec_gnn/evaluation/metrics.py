"""Ranking metrics at many cut-offs from one list per user."""

from collections.abc import Sequence

import torch
from torch import Tensor

METRICS = ("recall", "ndcg", "precision", "hit_rate", "mrr", "map", "coverage")


def user_metrics(hits: Tensor, num_relevant: Tensor, ks: Sequence[int]) -> dict[str, Tensor]:
    """Every metric but coverage, as [users, cut-offs].

    Args:
        hits: [users, ranks], true where the item at that rank is relevant. Ranks past the end of
            the list count as misses.
        num_relevant: [users], each at least 1.
    """
    gains = hits.double()
    k = torch.tensor(ks, device=hits.device)
    last = k.clamp(max=hits.size(1)) - 1
    attainable = torch.minimum(k, num_relevant.unsqueeze(1))
    depth = max(hits.size(1), int(attainable.max()))
    ranks = torch.arange(1, depth + 1, dtype=torch.float64, device=hits.device)
    ideal = (1 / torch.log2(ranks + 1)).cumsum(0)[attainable - 1]
    ranks = ranks[: hits.size(1)]

    found = gains.cumsum(1)
    return {
        "recall": found[:, last] / num_relevant.unsqueeze(1),
        "ndcg": (gains / torch.log2(ranks + 1)).cumsum(1)[:, last] / ideal,
        "precision": found[:, last] / k,
        "hit_rate": found[:, last].clamp(max=1),
        "mrr": (gains * (found == 1) / ranks).cumsum(1)[:, last],
        "map": (gains * found / ranks).cumsum(1)[:, last] / attainable,
    }
