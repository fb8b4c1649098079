from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from torchrec_gnn.evaluation.breakdown import Breakdown
from torchrec_gnn.evaluation.metrics import user_metrics
from torchrec_gnn.ops import Pattern, top_k
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.scores import Score

MAX_BLOCK_RANKS = 2**21  # users × list length held at once

Ranker = Callable[[Tensor, int], Tensor]
"""(users, k) to their best unseen items, [users, at most k], with -1 where a list runs out."""


class Evaluator:
    """Ranks the whole catalogue for each user who has a relevant item, and averages over them.

    Args:
        seen: Users × items that are never recommended.
        relevant: Users × items that count as hits, each pair once.
        ks: The cut-offs.
        ranks: They share out the ranking, and each then computes the metrics from all lists.
    """

    def __init__(
        self, seen: Pattern, relevant: Pattern, ks: Sequence[int], ranks: Ranks = ALONE
    ) -> None:
        self.ranks = ranks
        self.seen, self.relevant, self.ks = seen, relevant, sorted(set(ks))
        self.users = relevant.row_lengths.nonzero().squeeze(1)

    @torch.no_grad()
    def of_vectors(
        self, vectors: Mapping[str, Tensor], score: Score, breakdown: Breakdown | None = None
    ) -> dict[str, float]:
        """The metrics, such as `recall@20`, of what a model returns for the whole graph."""
        users, items = score.prepare(vectors["user"]), score.prepare(vectors["item"])
        bias = vectors.get("item_bias")
        return self.of_ranker(
            lambda rows, k: score.top_k(users[rows], items, bias, k, self.seen, rows).indices,
            breakdown,
        )

    def of_popularity(self, degree: Tensor) -> dict[str, float]:
        """The metrics of recommending the unseen items with the highest `degree`."""
        # No list reaches deeper than this, so the rest of the catalogue need not be scored.
        depth = self.ks[-1] + int(self.seen.row_lengths.max())
        top = degree.argsort(descending=True, stable=True)[:depth]
        place = torch.full_like(degree, -1).index_copy_(0, top, torch.arange(len(top)).to(top))
        among = place[self.seen.col] >= 0
        shape = self.seen.shape[0], len(top)
        seen = Pattern(self.seen.row[among], place[self.seen.col[among]], shape)
        scores = -place[top].float().unsqueeze(1)

        def rank(rows: Tensor, k: int) -> Tensor:
            places = top_k(scores.new_ones(len(rows), 1), scores, k, seen, rows).indices
            return top[places].masked_fill(places < 0, -1)

        return self.of_ranker(rank)

    def of_ranker(self, ranker: Ranker, breakdown: Breakdown | None = None) -> dict[str, float]:
        num_items = self.relevant.shape[1]
        depth = min(self.ks[-1], num_items)
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        # Each item's best rank in any list; the extra slot takes the padding.
        best_rank = self.users.new_full((num_items + 1,), self.ks[-1])
        for rows in self.users.split(max(1, MAX_BLOCK_RANKS // depth)):
            lists = self.ranks.shared_out(lambda own: ranker(own, depth), rows)
            hits = self.relevant.contains(rows.unsqueeze(1), lists)
            per_user = user_metrics(hits, self.relevant.row_lengths[rows], self.ks)
            for name, values in per_user.items():
                totals[name] = totals[name] + values.sum(0)
            if breakdown is not None:
                breakdown.add(rows, lists, hits, per_user)
            ranks = torch.arange(lists.size(1), device=lists.device).repeat(len(rows))
            best_rank.scatter_reduce_(0, lists.flatten() % (num_items + 1), ranks, "amin")
        means = {name: (total / len(self.users)).tolist() for name, total in totals.items()}
        means["coverage"] = [int((best_rank[:-1] < k).sum()) / num_items for k in self.ks]
        return {
            f"{name}@{k}": value
            for name, values in means.items()
            for k, value in zip(self.ks, values, strict=True)
        }
