"""A finished run's public face. The work is in the modules beside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.forks import delays_forks
from torchrec_gnn.serving import neighbors
from torchrec_gnn.serving.explaining import Explain
from torchrec_gnn.serving.ids import (
    Id,
    Ids,
    UnknownUsers,
    check_count,
    check_unknown_users,
    listed,
    vocabulary,
)
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.lists import Lists
from torchrec_gnn.serving.pairs import one_list, pairs_to_score
from torchrec_gnn.serving.recommendations import BestUsers, Recommendations
from torchrec_gnn.serving.request import among, find_users
from torchrec_gnn.serving.scoring import score_pairs
from torchrec_gnn.serving.served import Served

Table = Path | Any
"""A file, or a data frame of pandas, Polars or Arrow."""
PerUser = Ids | Mapping[Id, Ids] | Table
History = Ids | Mapping[Id, float]


class Recommender:
    """Recommends from a finished run. Ids go in as text or whole numbers, and come out as text."""

    @delays_forks
    @torch.no_grad()
    def __init__(self, learnt: Learnt, device: str = "cpu") -> None:
        self.served = Served(learnt, device)
        self.dataset, self.device = learnt.dataset, self.served.device

    @staticmethod
    @delays_forks
    def load(folder: str | Path, trust: bool = False, device: str = "cpu") -> Recommender:
        """A learnt score's class, if from outside this package, is imported only with `trust`."""
        return Recommender(Learnt.read(folder, trust)._replace(folder=str(folder)), device)

    @property
    def users(self) -> list[str]:
        return self.dataset.users.ids

    @property
    def items(self) -> list[str]:
        return self.dataset.items.ids

    @property
    def user_vectors(self) -> Tensor:
        return self.served.by_vectors.users

    @delays_forks
    def recommend(
        self,
        user: Ids | None = None,
        k: int = 10,
        *,
        history: History | Mapping[Id, History] | Table | None = None,
        candidates: PerUser | None = None,
        exclude: PerUser | None = None,
        skip_unknown: bool = False,
        unknown_users: UnknownUsers = "error",
        rerank: Recommender | None = None,
        pool: int | None = None,
        approximate: bool = False,
        explain: Explain = False,
    ) -> Recommendations:
        """The `k` best items that each user does not have, or as many as are left.

        Args:
            user: One or many of `users`.
            history: Items, or a dict of weights by item. With `user`, it is what they did since
                training, and without, a new user's. Several go in a dict by user, or a table.
            candidates: The only items to choose from: one list, or a dict or table by user.
            exclude: Items never to choose, likewise.
            skip_unknown: Ignore items that the run does not know, which are otherwise an error.
            unknown_users: "skip" leaves them out, and "popular" serves them as new users.
            rerank: Another run, which orders the `pool` best items of this one.
            pool: By default 100, or `k` if that is more.
            approximate: Search a FAISS index; see `approximate_recall`.
            explain: Adds `because`, the user's own items that count most: 3, a number, or "all".
        """
        if rerank is not None and not isinstance(rerank, Recommender):
            raise InputError(f"rerank={rerank!r}: should be a Recommender; see Recommender.load")
        asked = user, k, history, candidates, exclude, skip_unknown, unknown_users
        second = None if rerank is None else rerank.served
        return Lists(self.served, *asked, second, pool, approximate, explain).answer()

    @delays_forks
    def score(
        self,
        user: PerUser,
        item: Ids | None = None,
        *,
        skip_unknown: bool = False,
        unknown_users: UnknownUsers = "error",
    ) -> np.ndarray:
        """The score of each pair, in their order, as `recommend` gives it. NaN if it is skipped.

        Args:
            user: Users in step with `item`, or one for all of them. Without `item`, it is the
                pairs: (user, item) tuples, a dict of items by user, a data frame or a file.
            item: Items in step with `user`, or one for all of them.
        """
        return score_pairs(
            self.served, *pairs_to_score(user, item, self.dataset), unknown_users, skip_unknown
        )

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
        allowed = self._among("item", k, candidates, exclude, skip_unknown)
        found = neighbors.similar_items(self.served, labels := listed("item", item), k, allowed)
        return Recommendations(labels, found, self.items, self.dataset.titles)

    @delays_forks
    def similar_users(
        self,
        user: Ids,
        k: int = 10,
        *,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        skip_unknown: bool = False,
        unknown_users: UnknownUsers = "error",
    ) -> Recommendations:
        """The `k` other users with the highest cosine to each, in the `item` column.

        A model without vectors compares their histories. `candidates` and `exclude` are users.
        """
        check_unknown_users(unknown_users)
        if unknown_users == "popular":
            raise InputError("no user is like an unknown one; use skip in place of popular")
        allowed = self._among("user", k, candidates, exclude, skip_unknown)
        labels, unknown = find_users([self.dataset.users], listed("user", user), unknown_users)
        found = neighbors.similar_users(self.served, labels, k, allowed)
        return Recommendations(labels, found, self.users, unknown_users=unknown)

    @delays_forks
    def best_users(
        self,
        item: Ids,
        k: int = 10,
        *,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        skip_unknown: bool = False,
    ) -> Recommendations:
        """For each item, the `k` users who lack it and have the highest score for it.

        `candidates` and `exclude` are users.
        """
        allowed = self._among("user", k, candidates, exclude, skip_unknown)
        found = neighbors.best_users(self.served, labels := listed("item", item), k, allowed)
        return BestUsers(labels, found, self.dataset)

    @delays_forks
    def export(self, folder: str | Path) -> None:
        """Writes vectors whose inner products are the scores of `recommend`.

        The hybrid's leave its filter out. A warning and a file say what they reach alone.
        """
        from torchrec_gnn.serving.export import export  # imports DuckDB

        export(self.served, Path(folder).expanduser())

    @delays_forks
    def approximate_recall(self, k: int = 10) -> float:
        """The share of the exact top `k` that `approximate=True` finds, on up to 500 users."""
        check_count("k", k)
        return self.served.approximate(k).recall

    def _among(self, side: str, k: int, candidates: Any, exclude: Any, skip: bool) -> Tensor | None:
        check_count("k", k)
        only, never = (
            None if given is None else one_list(name, given, side, self.dataset)
            for name, given in (("candidates", candidates), ("exclude", exclude))
        )
        allowed = among(vocabulary(self.dataset, side), side, only, never, skip, self.device)
        self.served.note_what_was_learnt()
        return allowed
