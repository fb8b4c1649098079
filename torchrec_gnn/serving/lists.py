"""The work of `recommend`. All is checked first, so that the command can write as it goes."""

import logging
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import TopK
from torchrec_gnn.serving import ids
from torchrec_gnn.serving.entries import pairs_of, top_k_of_pairs
from torchrec_gnn.serving.explaining import Explain, count_of_reasons, reasons
from torchrec_gnn.serving.pairs import Pairs, as_pairs
from torchrec_gnn.serving.ranking import Queries
from torchrec_gnn.serving.recommendations import Recommendations
from torchrec_gnn.serving.request import Request, check_names, find_users, resolve
from torchrec_gnn.serving.served import Served

log = logging.getLogger(__name__)

DEFAULT_POOL = 100


class Lists:
    """See `Recommender.recommend` for the arguments."""

    def __init__(
        self,
        run: Served,
        user: Any,
        k: int,
        history: Any,
        candidates: Any,
        exclude: Any,
        skip_unknown: bool,
        unknown_users: ids.UnknownUsers,
        rerank: Served | None,
        pool: int | None,
        approximate: bool,
        explain: Explain,
    ) -> None:
        if user is None and history is None:
            raise InputError("pass user, history or both; for everyone, user=recommender.users")
        ids.check_count("k", k)
        ids.check_unknown_users(unknown_users)
        if approximate and not (candidates is None and exclude is None):
            raise InputError("an approximate search cannot be combined with candidates or exclude")
        if rerank is None and pool is not None:
            raise InputError("pool has no use without rerank")
        self.run, self.rerank, self.is_approximate = run, rerank, approximate
        self.k = self.pool = k
        if rerank is not None:
            self.pool = max(k, DEFAULT_POOL) if pool is None else pool
            ids.check_count("pool", self.pool, least=k)
        self.num_reasons = count_of_reasons(explain)
        runs = [run] if rerank is None else [run, rerank]
        given = {"history": history, "candidates": candidates, "exclude": exclude}
        lists: dict[str, Pairs | None] = {
            name: None if own is None else as_pairs(name, own, run.dataset)
            for name, own in given.items()
        }
        asked = _labels(user, lists, unknown_users)
        labels, self.unknown_users = find_users(
            [] if user is None else [own.dataset.users for own in runs], asked, unknown_users
        )

        def request(own: Served, *chosen: Pairs | None) -> Request:
            if user is None:
                found = Request(labels, torch.full((len(labels),), -1, device=own.device), True)
            else:
                found = own.request(labels, unknown_users == "popular")
            return resolve(found, own.dataset, skip_unknown, *chosen)

        self.request = request(run, *lists.values())
        check_names(run.dataset.users, asked, lists, skip_unknown or unknown_users != "error")
        try:
            self.theirs = None if rerank is None else request(rerank, lists["history"])
        except InputError as error:
            raise InputError(f"in the run that re-ranks: {error}") from None
        for own in runs:
            own.note_what_was_learnt()
        if (chosen := self.request.candidates) is not None and (
            count := int((chosen.row_lengths == 0).sum())
        ):
            log.info(f"{count:,} of {chosen.shape[0]:,} users have no candidates, and get no list.")

    def __len__(self) -> int:
        return len(self.request.labels)

    def answer(self, span: slice | None = None) -> Recommendations:
        """For these of the users, by default all."""
        run, request = self.run, self.request if span is None else self.request.part(span)
        found = self._top(request)
        scorer, scored, items = run, request, found.indices
        if self.rerank is not None and self.theirs is not None and items.numel():
            scorer, scored = self.rerank, self.theirs.part(span or slice(None))
            found, items = _reorder(scorer, scorer.queries(scored), found, run, self.k)
        because = reasons(scorer, scored, items, self.num_reasons) if self.num_reasons else None
        names = run.dataset.items.ids, run.dataset.titles
        return Recommendations(request.labels, found, *names, because, self.unknown_users)

    def _top(self, request: Request) -> TopK:
        run, among = self.run, request.among
        queries = run.queries(request)
        if self.is_approximate and request.labels:
            return run.approximate(self.pool).top(queries, self.pool)
        if request.candidates is None or request.rows is None:
            return run.ranking.top(queries, self.pool, among)
        pairs = pairs_of(request.candidates, request.rows)
        is_open = ~queries.excluded.contains(queries.rows[pairs[0]], pairs[1])
        pairs = pairs[:, is_open if among is None else is_open & torch.isin(pairs[1], among)]
        scores = run.ranking.pairs(queries.vectors, pairs[0], pairs[1])
        return top_k_of_pairs(pairs, scores, len(request.labels), self.pool)


def _labels(user: Any, lists: dict[str, Pairs | None], unknown_users: str) -> list[str]:
    history = lists["history"]
    if user is None:
        if unknown_users != "error" and not any(
            own and own.users for own in (lists["candidates"], lists["exclude"])
        ):
            raise InputError("unknown_users has no use here, as a history alone is a new user's")
        return history.users.distinct if history and history.users else [""]
    labels = ids.listed("user", user)
    if history and history.users is None and len(set(labels)) > 1:
        raise InputError(
            "one history cannot be several users'; give each their own, in a dict or in a table "
            "with a user column (--history-file)"
        )
    return labels


def _reorder(
    run: Served, queries: Queries, found: TopK, finder: Served, k: int
) -> tuple[TopK, Tensor]:
    """Items that this run does not know stay in the finder's order, at -inf. It also gives the
    lists as its own positions.
    """
    used, slot = found.indices.to(run.device).unique(return_inverse=True)
    names = finder.dataset.items.ids
    items = run.dataset.items.find([names[n] for n in used.tolist()]).to(run.device)[slot]
    scores = run.ranking.scores(queries.vectors, items.clamp(min=0))
    scores.masked_fill_(items < 0, -torch.inf)
    dropped = (used[slot] < 0) | queries.excluded.contains(queries.rows.unsqueeze(1), items)
    place = scores.nan_to_num().masked_fill_(dropped, -torch.inf)
    order = place.argsort(descending=True, stable=True)[:, :k]
    theirs, own = (part.masked_fill(dropped, -1).gather(1, order) for part in (used[slot], items))
    return TopK(scores.gather(1, order), theirs), own
