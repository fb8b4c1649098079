"""Lists that are not items for a user: similar items, similar users, and users for an item."""

import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import Pattern, TopK, take, top_k, top_k_of_scores
from torchrec_gnn.serving import ids
from torchrec_gnn.serving.entries import within
from torchrec_gnn.serving.ranking import DotRanking, Queries, no_lists
from torchrec_gnn.serving.served import Served

MAX_BLOCK_SCORES = 2**24


def similar_items(run: Served, labels: list[str], k: int, among: Tensor | None) -> TopK:
    source = run.by_vectors if run.learnt.vectors else run.source
    items = ids.positions(run.dataset.items, "item", labels).to(run.device)
    vectors, is_known = source.of_items(items)
    if not is_known.all():
        lonely = labels[int(is_known.int().argmin())]
        raise InputError(f"neither item {lonely!r} nor any of its users was trained on")
    queries = Queries(labels, vectors, *_itself(items, run.dataset.num_items))
    return source.similarity.top(queries, k, among)


def similar_users(run: Served, labels: list[str], k: int, among: Tensor | None) -> TopK:
    advice = "--unknown-users skip (unknown_users='skip') leaves such users out"
    users = ids.positions(run.dataset.users, "user", labels, advice).to(run.device)
    if run.learnt.vectors:
        ranking = run.by_vectors.user_similarity
        vectors = ranking.items[users]
    else:
        ranking, vectors = run.overlap, users
    return ranking.top(Queries(labels, vectors, *_itself(users, run.dataset.num_users)), k, among)


def best_users(run: Served, labels: list[str], k: int, among: Tensor | None) -> TopK:
    advice = "It is not in the log, or was filtered out"
    items = ids.positions(run.dataset.items, "item", labels, advice).to(run.device)
    if (is_untrained := run.ranking.untrained[items]).any():
        raise InputError(
            f"item {labels[int(is_untrained.int().argmax())]!r} has no training pair, so its "
            "scores say nothing of who would like it. A run with protocol=final learns every item"
        )
    users = torch.arange(run.dataset.num_users, device=run.device) if among is None else among
    if not (labels and len(users)):
        return no_lists(items)
    if isinstance(run.ranking, DotRanking):
        owners, rows = run.seen.transposed, items
        if among is not None:
            owners, rows = within(owners, items, among), torch.arange(len(items), device=run.device)
        found = top_k(run.ranking.items[items], take(run.by_vectors.users, among), k, owners, rows)
        return TopK(found.scores, users[found.indices].masked_fill_(found.indices < 0, -1))
    items, slot = items.unique(return_inverse=True)
    return TopK(*(part[slot] for part in _by_blocks_of_users(run, items, users, k)))


def _by_blocks_of_users(run: Served, items: Tensor, users: Tensor, k: int) -> TopK:
    """Each user is scored once, however many items are asked about."""
    best, rows = no_lists(items), torch.arange(len(items), device=run.device)
    for block in users.split(max(1, MAX_BLOCK_SCORES // len(items))):
        scores = run.ranking.columns(run.source.of_users(block), items).T.contiguous()
        found = top_k_of_scores(scores, k, within(run.seen, block, items).transposed, rows)
        found = TopK(found.scores, block[found.indices].masked_fill_(found.indices < 0, -1))
        both = [torch.cat(parts, dim=1) for parts in zip(best, found, strict=True)]
        order = both[0].argsort(descending=True, stable=True)[:, :k]
        best = TopK(*(part.gather(1, order) for part in both))
    return best


def _itself(positions: Tensor, count: int) -> tuple[Pattern, Tensor]:
    rows = torch.arange(len(positions), device=positions.device)
    return Pattern(rows, positions, (len(rows), count)), rows
