"""PinSAGE's metrics: how near an item lies to another of the same user."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern, draw_present, in_blocks
from torchrec_gnn.scores import Score

MAX_BLOCK_SCORES = 2**22


def query_pairs(trained: Pattern, held_out: Tensor) -> Tensor:
    """[2, pairs]: each held-out item, after a fixed random training item of its user's."""
    on_cpu = Pattern(trained.row.cpu(), trained.col.cpu(), trained.shape)  # the same on any device
    users, items = held_out[:, on_cpu.row_lengths[held_out[0]] > 0]
    queries = draw_present(on_cpu, users, torch.Generator().manual_seed(0))
    return torch.stack([queries, items]).to(trained.row.device)


@torch.no_grad()
def item_to_item_metrics(
    vectors: Tensor, pairs: Tensor, score: Score, ks: Sequence[int], mrr_scale: int = 1
) -> dict[str, float]:
    """Hit rates and MRR of each pair's second item among the first's neighbours.

    With r its rank among all items but the query, ties counted against it, `hit_rate@K` is the
    share with r ≤ K and `mrr` the mean of 1 / ceil(r / `mrr_scale`).
    """
    vectors = score.prepare(vectors)

    def ranks(queries: Tensor, targets: Tensor) -> list[Tensor]:
        scores = score.all_pairs(vectors[queries], vectors)
        own = scores.gather(1, targets.unsqueeze(1))
        is_ahead = scores.scatter_(1, queries.unsqueeze(1), -torch.inf) >= own
        return [is_ahead.sum(1, dtype=torch.int32)]

    (rank,) = in_blocks(ranks, max(1, MAX_BLOCK_SCORES // len(vectors)), *pairs)
    rank = rank.clamp(min=1).double()
    metrics = {f"hit_rate@{k}": float((rank <= k).double().mean()) for k in sorted(ks)}
    return metrics | {"mrr": float((rank / mrr_scale).ceil().reciprocal().mean())}
