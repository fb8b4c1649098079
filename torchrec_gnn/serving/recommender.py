import logging
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data.protocol import plan
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.data.vocabulary import as_text
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError
from torchrec_gnn.forks import delays_forks
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import Pattern, TopK
from torchrec_gnn.serving.approximate import TRIAL_QUERIES, Approximate
from torchrec_gnn.serving.by_history import HistoryRanking
from torchrec_gnn.serving.by_vectors import ByVectors
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.ranking import Queries, Ranking
from torchrec_gnn.serving.recommendations import Recommendations

log = logging.getLogger(__name__)

Id = str | int
Ids = Id | Iterable[Id]

DEFAULT_POOL = 100

_indexing = threading.Lock()  # or each thread that asks at first would build an index of its own


class Recommender:
    """Recommends from a finished run. Ids go in as text or whole numbers, and come out as text."""

    @delays_forks
    @torch.no_grad()
    def __init__(self, learnt: Learnt, device: str = "cpu") -> None:
        self.dataset = dataset = learnt.dataset
        self.device = choose_device(str(device))
        self.seen = known = self._pattern(dataset.all_pairs, dataset.num_users)
        """Users × the items that they are never recommended."""
        if dataset.rejected.numel():
            pairs = torch.cat([dataset.all_pairs, dataset.rejected], dim=1)
            self.seen = self._pattern(pairs, dataset.num_users)
        self._learnt, self._known = learnt, known
        self._indices: dict[int, Approximate] = {}
        self._source: ByVectors | HistoryRanking
        if learnt.scorer is None:
            self._source = self.by_vectors
        else:
            self._source = HistoryRanking(learnt.scorer(self._graph), self._graph, known)
        self.ranking: Ranking = self._source.ranking

    @staticmethod
    @delays_forks
    def load(folder: str | Path, trust: bool = False, device: str = "cpu") -> Recommender:
        """A learnt score's class, if from outside this package, is imported only with `trust`."""
        return Recommender(Learnt.read(folder, trust), device)

    @property
    def users(self) -> list[str]:
        return self.dataset.users.ids

    @property
    def items(self) -> list[str]:
        return self.dataset.items.ids

    @cached_property
    @delays_forks
    def by_vectors(self) -> ByVectors:
        if not self._learnt.vectors:
            name = self._learnt.model_name
            raise InputError(f"{name} scores items from a history, and has no vectors to export")
        return ByVectors(self._learnt, self._graph.interactions, self._known)

    @cached_property
    def _graph(self) -> Graph:
        """What the model learnt from."""
        pairs = plan(self.dataset, self._learnt.protocol).final_train
        return self.dataset.graph_on(self.device, pairs)

    @property
    def user_vectors(self) -> Tensor:
        return self.by_vectors.users

    @delays_forks
    def recommend(
        self,
        user: Ids | None = None,
        k: int = 10,
        *,
        history: Ids | Mapping[Id, Ids] | None = None,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        skip_unknown: bool = False,
        rerank: Recommender | None = None,
        pool: int | None = None,
        approximate: bool = False,
    ) -> Recommendations:
        """The `k` best items that each user does not have, or as many as are left.

        Args:
            user: One or many of `users`.
            history: In place of `user`: a new user's items, or several users' by any names.
            candidates: The only items to choose from.
            exclude: Items never to choose.
            skip_unknown: Ignore items that the run does not know, which are otherwise an error.
            rerank: Another run, which orders the `pool` best items of this one.
            pool: By default 100, or `k` if that is more.
            approximate: Search a FAISS index; see `approximate_recall`.
        """
        if (user is None) == (history is None):
            raise InputError("pass either user or history; for everyone, user=recommender.users")
        _check_count("k", k)
        histories = None if history is None else _by_name(history)
        queries = self._ask(user, histories, skip_unknown)
        among = self._among(candidates, exclude, skip_unknown)
        if approximate and among is not None:
            raise InputError("an approximate search cannot be combined with candidates or exclude")

        def top(count: int) -> TopK:
            if approximate and queries.labels:
                return self._approximate(count).top(queries, count)
            return self._top(self.ranking, queries, count, among)

        if rerank is None:
            if pool is not None:
                raise InputError("pool has no use without rerank")
            return Recommendations(queries.labels, top(k), self.dataset)
        if not isinstance(rerank, Recommender):
            raise InputError(f"rerank={rerank!r}: should be a Recommender; see Recommender.load")
        _check_count("pool", pool := max(k, DEFAULT_POOL) if pool is None else pool, least=k)
        try:
            theirs = rerank._ask(queries.labels, histories, skip_unknown)
        except InputError as error:
            raise InputError(f"in the run that re-ranks: {error}") from None
        found = rerank._reorder(theirs, top(pool), self, k)
        return Recommendations(queries.labels, found, self.dataset)

    @delays_forks
    def similar_items(
        self,
        item: Ids,
        k: int = 10,
        *,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        skip_unknown: bool = False,
    ) -> Recommendations:
        """The `k` other items with the highest cosine to each. The `user` column is the query.

        A model without vectors gives what it would recommend to someone who has only that item.
        """
        _check_count("k", k)
        ids = _listed("item", item)
        source = self.by_vectors if self._learnt.vectors else self._source
        positions, ranking = self._positions("item", ids), source.similarity
        vectors, is_known = source.of_items(positions)
        if not is_known.all():
            lonely = ids[int(is_known.int().argmin())]
            raise InputError(f"neither item {lonely!r} nor any of its users was trained on")
        rows = torch.arange(len(ids), device=self.device)
        itself = Pattern(rows, positions, (len(ids), len(self.items)))
        queries = Queries(ids, vectors, itself, rows)
        found = self._top(ranking, queries, k, self._among(candidates, exclude, skip_unknown))
        return Recommendations(ids, found, self.dataset)

    @delays_forks
    def export(self, folder: str | Path) -> None:
        """Writes vectors whose inner products are the scores of `recommend`.

        The hybrid's leave its filter out, and a warning says what they reach alone.
        """
        from torchrec_gnn.serving.export import export, without_filter  # imports DuckDB

        export(self, Path(folder).expanduser())
        if self._learnt.scorer is not None:
            log.warning(without_filter(self._learnt.recalls, self._learnt.protocol))

    @delays_forks
    def approximate_recall(self, k: int = 10) -> float:
        """The share of the exact top `k` that `approximate=True` finds, on up to 500 users."""
        _check_count("k", k)
        return self._approximate(k).recall

    def _approximate(self, k: int) -> Approximate:
        if index := self._indices.get(k):
            return index
        with _indexing:
            if k not in self._indices:
                trial = self._ask(self.users[:: -(-len(self.users) // TRIAL_QUERIES)], None, False)
                self._indices = {k: Approximate(self.ranking, trial, k)}
            return self._indices[k]

    def _ask(self, user: Any, histories: dict[str, list[str]] | None, skip: bool) -> Queries:
        if histories is None:
            rows = self._positions("user", ids := _listed("user", user))
            return Queries(ids, self._source.of_users(rows), self.seen, rows)
        items = self._positions("item", [id_ for own in histories.values() for id_ in own], skip)
        rows = torch.arange(len(histories), device=self.device)
        lengths = rows.new_tensor([len(own) for own in histories.values()])
        pairs = torch.stack([rows.repeat_interleave(lengths), items])[:, items >= 0].cpu()
        pattern = self._pattern(distinct(pairs, len(self.items)), len(rows))
        return Queries(list(histories), self._source.of_histories(pattern), pattern, rows)

    def _among(self, candidates: Ids | None, exclude: Ids | None, skip: bool) -> Tensor | None:
        if candidates is None and exclude is None:
            return None
        # The spare last place takes the unknown items.
        allowed = torch.full((len(self.items) + 1,), candidates is None, device=self.device)
        for name, ids in ("candidates", candidates), ("exclude", exclude):
            if ids is not None:
                allowed[self._positions("item", _listed(name, ids), skip)] = name == "candidates"
        return allowed[:-1].nonzero().squeeze(1)

    def _top(self, ranking: Ranking, queries: Queries, k: int, among: Tensor | None) -> TopK:
        if not queries.labels or (among is not None and not len(among)):
            nothing = queries.rows.new_empty(len(queries.labels), 0)
            return TopK(nothing.float(), nothing)
        return ranking.top(queries, k, among)

    def _reorder(self, queries: Queries, found: TopK, finder: Recommender, k: int) -> TopK:
        """Items that this run does not know stay in the finder's order, at -inf."""
        if not found.indices.numel():
            return found
        used, slot = found.indices.to(self.device).unique(return_inverse=True)
        items = self._positions("item", [finder.items[n] for n in used.tolist()], True)[slot]
        scores = self.ranking.scores(queries.vectors, items.clamp(min=0))
        scores.masked_fill_(items < 0, -torch.inf)
        dropped = (used[slot] < 0) | queries.excluded.contains(queries.rows.unsqueeze(1), items)
        place = scores.nan_to_num().masked_fill_(dropped, -torch.inf)
        order = place.argsort(descending=True, stable=True)[:, :k]
        return TopK(scores.gather(1, order), used[slot].masked_fill_(dropped, -1).gather(1, order))

    def _positions(self, side: str, ids: list[str], skip_unknown: bool = False) -> Tensor:
        vocabulary = self.dataset.users if side == "user" else self.dataset.items
        if skip_unknown:
            return vocabulary.find(ids).to(self.device)
        try:
            return vocabulary.positions(ids).to(self.device)
        except InputError:
            unknown = ids[int(vocabulary.find(ids).argmin())]
            raise InputError(_explain_unknown(side, unknown, vocabulary.ids)) from None

    def _pattern(self, pairs: Tensor, num_rows: int) -> Pattern:
        pairs = pairs.to(self.device)
        return Pattern(pairs[0], pairs[1], (num_rows, self.dataset.num_items))


def _listed(name: str, ids: Any) -> list[str]:
    if type(ids) is str:
        return [ids]
    is_one = isinstance(ids, str) or not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0
    return as_text(name, [ids.item() if hasattr(ids, "item") else ids] if is_one else ids)


def _by_name(history: Any) -> dict[str, list[str]]:
    named = history if isinstance(history, Mapping) else {"": history}
    return {str(name): _listed("history", items) for name, items in named.items()}


def _check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name}={value!r}: should be a whole number, {least} or more")


def _explain_unknown(side: str, id_: str, known: list[str]) -> str:
    def loosely(text: str) -> str:
        return text.strip().casefold().lstrip("0").removesuffix(".0")

    alike = next((other for other in known if loosely(other) == loosely(id_)), None)
    hint = f"its ids look like {known[0]!r}" if alike is None else f"it has {alike!r}"
    advice = {
        "user": "Serve a new user from a history",
        "item": "It is not in the log, or was filtered out. In a list, --skip-unknown "
        "(skip_unknown=True) ignores such items",
    }
    return f"the run has no {side} {id_!r}; {hint}" + (f". {advice[side]}" if alike is None else "")
