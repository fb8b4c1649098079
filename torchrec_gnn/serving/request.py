"""Whom a request is for and what it allows, as positions in one run."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.data import Dataset, Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import Edges, Pattern
from torchrec_gnn.serving import ids
from torchrec_gnn.serving.entries import added_up, union
from torchrec_gnn.serving.pairs import Pairs

log = logging.getLogger(__name__)


class Request(NamedTuple):
    labels: list[str]
    """What the first column shows for each list."""
    users: Tensor
    """The position of each, or -1 for a new user."""
    has_new_users: bool = False
    rows: Tensor | None = None
    """The row of each in the next three, as a user may be asked for twice."""
    history: Edges | None = None
    """A weight of 0 stands for none."""
    candidates: Pattern | None = None
    exclude: Pattern | None = None
    among: Tensor | None = None
    """The sorted items that anyone may get. None means all."""

    def part(self, span: slice) -> Request:
        rows = None if self.rows is None else self.rows[span]
        return self._replace(labels=self.labels[span], users=self.users[span], rows=rows)


def find_users(
    known: list[Vocabulary], labels: list[str], unknown_users: ids.UnknownUsers
) -> tuple[list[str], list[str]]:
    """Those to serve, and those that one of these runs lacks."""
    if unknown_users == "error" or not known:
        return labels, []
    found = torch.stack([users.find(labels) for users in known]).amin(0)
    if not (unknown := ids.strangers(labels, found)):
        return labels, []
    if unknown_users == "popular":
        log.info(f"Served {ids.counted(unknown, 'user')}, as new.")
        return labels, unknown
    log.info(f"Skipped {ids.counted(unknown, 'user')}.")
    return [labels[n] for n in (found >= 0).nonzero().squeeze(1).tolist()], unknown


def check_names(
    known: Vocabulary, labels: Iterable[str], lists: dict[str, Pairs | None], may_skip: bool
) -> None:
    """A list for someone who is neither asked for nor known may be a mistyped user's."""
    for name, pairs in lists.items():
        if pairs is None or pairs.users is None:
            continue
        names = pairs.users.distinct
        unknown = ids.strangers(names, known.find(names))
        asked = set(labels) if unknown else set()
        if not (unknown := [user for user in unknown if user not in asked]):
            continue
        if not may_skip:
            advice = "--unknown-users skip (unknown_users='skip') ignores their rows"
            raise InputError(f"in {name}: {ids.unknown(known, 'user', unknown[0], advice)}")
        log.info(f"Skipped the {name} of {ids.counted(unknown, 'user')}.")


def resolve(
    request: Request,
    dataset: Dataset,
    skip_unknown: bool,
    history: Pairs | None,
    candidates: Pairs | None = None,
    exclude: Pairs | None = None,
) -> Request:
    """Adds these lists to a request that has its users."""
    if not (history or candidates or exclude):
        return request
    device = request.users.device
    shared = [None if own is None else _for_all(own) for own in (candidates, exclude)]
    allowed = among(dataset.items, "item", shared[0], shared[1], skip_unknown, device)
    candidates, exclude = (own if own and own.users else None for own in (candidates, exclude))
    if not (history or candidates or exclude):
        return request._replace(among=allowed)
    names = Vocabulary(list(dict.fromkeys(request.labels)))
    shape = len(names), dataset.num_items

    def entries(pairs: Pairs) -> tuple[Tensor, Tensor]:
        items = ids.in_list(dataset.items, "item", pairs.items.distinct, skip_unknown)
        items = items[pairs.items.codes]
        users = pairs.users  # without them, there is one name at most
        rows = names.find(users.distinct)[users.codes] if users else items * 0 + len(names) - 1
        kept = ((items >= 0) & (rows >= 0)).nonzero().squeeze(1)
        return torch.stack([rows[kept], items[kept]]).to(device), kept

    found = [
        None if own is None else union([entries(own)[0]], shape) for own in (candidates, exclude)
    ]
    edges = None
    if history:
        pairs, kept = entries(history)
        weights = torch.zeros(len(kept)) if history.weights is None else history.weights[kept]
        matrix = added_up(pairs, weights.to(device), shape)
        edges = Edges(matrix.pattern, matrix.weight)
    rows = names.positions(request.labels).to(device)
    return request._replace(
        rows=rows, history=edges, candidates=found[0], exclude=found[1], among=allowed
    )


def among(
    known: Vocabulary,
    side: str,
    candidates: list[str] | None,
    exclude: list[str] | None,
    skip_unknown: bool,
    device: torch.device,
) -> Tensor | None:
    """The sorted positions that may be chosen, or None for all."""
    if candidates is None and exclude is None:
        return None
    allowed = torch.full((len(known) + 1,), candidates is None)  # the last takes the unknown ids
    for listed, is_allowed in (candidates, True), (exclude, False):
        if listed is not None:
            allowed[ids.in_list(known, side, listed, skip_unknown)] = is_allowed
    return allowed[:-1].nonzero().squeeze(1).to(device)


def _for_all(pairs: Pairs) -> list[str] | None:
    if pairs.users is None:
        return [*pairs.items.distinct, *pairs.for_all]
    return list(pairs.for_all) or None
