"""What each item of a history adds to a scorer's scores.

Each function takes sorted `histories` and a row of `items` for each, and gives a row for each of
their entries. `width` is how many numbers it takes to score one history.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from torchrec_gnn.filtering import MixedScorer, best_new
from torchrec_gnn.histories import Scorer, block_size, by_blocks_of, rows_of
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix, in_blocks, sampled_scores, spmm
from torchrec_gnn.ops.norms import EPSILON


@torch.no_grad()
def at(of_rows: Callable[[Tensor], Tensor], rows: Tensor, items: Tensor, width: int) -> Tensor:
    """`of_rows(rows).gather(1, items)`, which computes each distinct row once, in blocks."""
    found = torch.empty(items.shape, device=items.device)
    ordered, order = rows.sort()
    distinct, slot = ordered.unique_consecutive(return_inverse=True)
    size = block_size(width)
    counts = torch.bincount(slot // size).tolist()
    for number, (own, places) in enumerate(
        zip(slot.split(counts), order.split(counts), strict=True)
    ):
        scores = of_rows(distinct[number * size :][:size])
        found[places] = scores[own.unsqueeze(1) % size, items[places]].to(found)
    return found


def shares(linear: Scorer, histories: SparseMatrix, items: Tensor, width: int) -> Tensor:
    """They add up to the score, less what `linear` gives an empty history."""
    pattern, weight = histories.pattern, histories.weight
    empty = Pattern.of_rows(pattern.row[:0], pattern.col[:0], (1, pattern.shape[1]))
    constant, items = linear(SparseMatrix(empty, weight[:0]))[0], items[pattern.row]
    alone = at(lambda own: linear(_alone(own, histories)), pattern.col, items, width)
    return alone.sub_(constant[items]).mul_(weight.unsqueeze(1))


def mixed_shares(
    scorer: MixedScorer,
    standing_in: Callable[[SparseMatrix], SparseMatrix],
    histories: SparseMatrix,
    items: Tensor,
    width: int,
) -> Tensor:
    """The hybrid's cosine and filter are each a sum over the history, times a factor for the
    whole of it. They add up to the score, less the item's own terms.
    """
    pattern, size = histories.pattern, block_size(width)

    def factors(block: SparseMatrix, own: Tensor) -> list[Tensor]:
        block = standing_in(block)
        length = spmm(block, scorer.sent).norm(dim=1, keepdim=True).clamp(min=EPSILON)
        is_new = ~block.pattern.contains(torch.arange(len(own), device=own.device)[:, None], own)
        return [1 / length, is_new * scorer.of_filter / best_new(scorer.linear(block), block)]

    def cosines(source: Tensor, row: Tensor) -> list[Tensor]:
        return [sampled_scores(sent[source], scorer.keys, items[row])]

    rows = torch.arange(len(items), device=items.device)
    edges = Edges(pattern, histories.weight)
    of_cosine, of_filter = by_blocks_of(edges, rows, factors, items, width)
    used, slot = pattern.col.unique(return_inverse=True)
    (sent,) = in_blocks(
        lambda own: [spmm(standing_in(_alone(own, histories)), scorer.sent)], size, used
    )
    sent = torch.nn.functional.pad(sent, (0, 1))
    (found,) = in_blocks(cosines, block_size(sent.size(1)), slot, pattern.row)
    found *= of_cosine[pattern.row] * histories.weight.unsqueeze(1)
    filtered = shares(lambda own: scorer.linear(standing_in(own)), histories, items, width)
    return found.addcmul_(filtered, of_filter[pattern.row])


def falls(scorer: Scorer, histories: SparseMatrix, items: Tensor, width: int) -> Tensor:
    """How far the score falls without each entry, which suits any scorer."""
    pattern, edges = histories.pattern, Edges(histories.pattern, histories.weight)

    def without(entries: Tensor) -> Tensor:
        whole = rows_of(edges, pattern.row[entries])
        row, col = whole.pattern.row, whole.pattern.col
        kept = col != pattern.col[entries][row]
        rest = Pattern.of_rows(row[kept], col[kept], whole.shape)
        return scorer(SparseMatrix(rest, whole.weight[kept]))

    entries, items = torch.arange(len(pattern), device=items.device), items[pattern.row]
    scores = at(lambda own: scorer(rows_of(edges, own)), pattern.row, items, width)
    return scores - at(without, entries, items, width)


def _alone(items: Tensor, like: SparseMatrix) -> SparseMatrix:
    """Each as a history of its own."""
    rows = torch.arange(len(items), device=items.device)
    pattern = Pattern.of_rows(rows, items, (len(items), like.shape[1]))
    return SparseMatrix(pattern, like.weight.new_ones(len(items)))
