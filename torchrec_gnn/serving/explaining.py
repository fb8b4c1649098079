"""Which of a user's own items count most for each of their recommendations."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.serving.entries import best_of_each
from torchrec_gnn.serving.request import Request
from torchrec_gnn.serving.served import Served

Explain = bool | int | Literal["all"]

DEFAULT_REASONS, ALL = 3, 2**31
MAX_BLOCK_PARTS = 2**24


class Reasons(NamedTuple):
    """A row for each item that is named, by recommendation and then by falling part."""

    places: Tensor
    """Of the recommendation, in the flattened lists."""
    items: Tensor
    parts: Tensor
    ids: list[str]


def count_of_reasons(explain: Explain) -> int:
    if isinstance(explain, bool):
        return DEFAULT_REASONS * explain
    if explain == "all":
        return ALL
    if not isinstance(explain, int | np.integer) or explain < 1:
        raise InputError(f"explain={explain!r}: should be True, a number of items, or 'all'")
    return min(int(explain), ALL - 1)


@torch.no_grad()
def reasons(run: Served, request: Request, lists: Tensor, count: int) -> Reasons:
    """The `count` items with the largest positive parts or, for `ALL`, each that has a part."""
    width, nothing = lists.size(1), torch.empty(0, dtype=torch.long)
    found = [(nothing, nothing, nothing.float())]
    for span in _blocks(run, request, width) if lists.numel() else ():
        histories, items = run.histories_of(request.part(span)), lists[span]
        owner, own = histories.now.pattern.row, histories.now.pattern.col
        if not len(owner):
            continue
        parts = run.source.parts(histories, items.clamp(min=0))
        # An untrained item is in no list on its merit.
        is_named = ((items >= 0) & ~run.ranking.untrained[items])[owner]
        is_named &= parts != 0 if count == ALL else parts > 0
        entry, rank = is_named.nonzero(as_tuple=True)
        places, parts = owner[entry] * width + rank, parts[entry, rank]
        best = best_of_each(places, parts, count)[0]
        chosen = places[best] + span.start * width, own[entry[best]], parts[best]
        found.append((chosen[0].cpu(), chosen[1].cpu(), chosen[2].cpu()))
    places, items, parts = map(torch.cat, zip(*found, strict=True))
    return Reasons(places, items, parts, run.dataset.items.ids)


def _blocks(run: Served, request: Request, width: int) -> Iterator[slice]:
    lengths = run.histories.pattern.row_lengths[request.users] * (request.users >= 0)
    if request.history is not None:
        lengths = lengths + request.history.pattern.row_lengths[request.rows]
    block, start = lengths.cumsum(0) * width // MAX_BLOCK_PARTS, 0
    for size in block.unique_consecutive(return_counts=True)[1].tolist():
        yield slice(start, start := start + size)
