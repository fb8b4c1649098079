"""A run on a device: its ranking, and what it knows of its users."""

import logging
import threading
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.data.protocol import plan
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError
from torchrec_gnn.forks import delays_forks
from torchrec_gnn.histories import rows_of
from torchrec_gnn.ops import Edges, Pattern, SparseMatrix
from torchrec_gnn.serving import ids
from torchrec_gnn.serving.approximate import TRIAL_QUERIES, Approximate
from torchrec_gnn.serving.by_history import HistoryRanking, Overlap
from torchrec_gnn.serving.by_vectors import ByVectors
from torchrec_gnn.serving.entries import added_up, pairs_of, union
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.ranking import Queries, Ranking, UserHistories
from torchrec_gnn.serving.request import Request

log = logging.getLogger(__name__)

_indexing = threading.Lock()  # or each thread that asks at first would build an index of its own


class Served:
    def __init__(self, learnt: Learnt, device: str) -> None:
        self.learnt, self.device = learnt, choose_device(str(device))
        self.dataset = dataset = learnt.dataset
        self.seen = self.known = self._pattern(dataset.all_pairs)
        """Users × the items that they are never recommended, and those of them that they have."""
        if dataset.rejected.numel():
            self.seen = self._pattern(torch.cat([dataset.all_pairs, dataset.rejected], dim=1))
        self.graph = dataset.graph_on(self.device, plan(dataset, learnt.protocol).final_train)
        """What the model learnt from."""
        self._indices: dict[int, Approximate] = {}
        self._owes_notice = dataset.is_own_log and learnt.protocol != "final"
        self.source: ByVectors | HistoryRanking
        if learnt.scorer is None:
            self.source = self.by_vectors
        else:
            known = self.graph, self.known, self.histories
            self.source = HistoryRanking(learnt.scorer(self.graph), *known, learnt.is_linear)
        self.ranking: Ranking = self.source.ranking

    @cached_property
    @delays_forks
    def by_vectors(self) -> ByVectors:
        if not self.learnt.vectors:
            name = self.learnt.model_name
            raise InputError(f"{name} scores items from a history, and has no vectors to export")
        return ByVectors(self.learnt, self.graph.interactions, self.known)

    @cached_property
    def histories(self) -> Edges:
        """A user's history is what the model learnt of them, or else all that is known."""
        trained, known = self.graph.to_users, self.known
        if not (is_cold := (self.graph.user_degree == 0)[known.row]).any():
            return trained
        rows, items = (
            torch.cat([own, late[is_cold]])
            for own, late in ((trained.pattern.row, known.row), (trained.pattern.col, known.col))
        )
        weight = trained.weight
        weight = weight if weight is None else F.pad(weight, (0, len(rows) - len(weight)), value=1)
        return Edges(Pattern(rows, items, known.shape), weight)

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.histories)

    def note_what_was_learnt(self) -> None:
        """Once, since a server asks again and again."""
        if not self._owes_notice:
            return
        self._owes_notice, untrained = False, int(self.ranking.untrained.sum())
        lost = f", and cannot rank {untrained:,} of {self.dataset.num_items:,} items on merit"
        log.warning(
            f"This run learnt from {len(self.graph.interactions):,} of {len(self.known):,} pairs "
            f"(protocol={self.learnt.protocol}){lost if untrained else ''}. `torchrec-gnn train "
            f"train.resume={self.learnt.folder} protocol=final` gives a run that serves from all."
        )

    def request(self, labels: list[str], may_be_new: bool = False) -> Request:
        """For these users, as yet without any lists."""
        known = self.dataset.users
        if not may_be_new:
            return Request(labels, ids.positions(known, "user", labels).to(self.device))
        users = known.find(labels)
        return Request(labels, users.to(self.device), bool((users < 0).any()))

    def queries(self, request: Request) -> Queries:
        labels, users, rows = request.labels, request.users, request.rows
        is_as_trained = request.history is None and not request.has_new_users
        if is_as_trained:
            vectors = self.source.of_users(users)
        else:
            vectors = self.source.of_histories(self.histories_of(request))
        if is_as_trained and request.exclude is None:
            return Queries(labels, vectors, self.seen, users)
        parts = [pairs_of(self.seen, users)]
        for own in request.history.pattern if request.history else None, request.exclude:
            if own is not None and rows is not None:
                parts.append(pairs_of(own, rows))
        excluded = union(parts, (len(labels), self.dataset.num_items))
        return Queries(labels, vectors, excluded, torch.arange(len(labels), device=self.device))

    def histories_of(self, request: Request) -> UserHistories:
        shape = len(request.labels), self.dataset.num_items
        places = (request.users >= 0).nonzero().squeeze(1)
        own = rows_of(self.histories, request.users[places])
        pairs = torch.stack([places[own.pattern.row], own.pattern.col])
        before = SparseMatrix(Pattern.of_rows(pairs[0], pairs[1], shape), own.weight)
        if request.history is None or request.rows is None:
            return UserHistories(request.users, before, before)
        new = rows_of(request.history, request.rows)
        pairs = torch.cat([pairs, torch.stack([new.pattern.row, new.pattern.col])], dim=1)
        now = added_up(pairs, torch.cat([own.weight, new.weight]), shape)
        now.weight.masked_fill_(now.weight == 0, 1)  # a new item that came without a weight
        return UserHistories(request.users, before, now)

    def approximate(self, k: int) -> Approximate:
        if index := self._indices.get(k):
            return index
        with _indexing:
            if k not in self._indices:
                users = self.dataset.users.ids
                trial = self.queries(self.request(users[:: -(-len(users) // TRIAL_QUERIES)]))
                self._indices = {k: Approximate(self.ranking, trial, k)}
            return self._indices[k]

    def _pattern(self, pairs: Tensor) -> Pattern:
        pairs = pairs.to(self.device)
        return Pattern(pairs[0], pairs[1], (self.dataset.num_users, self.dataset.num_items))
