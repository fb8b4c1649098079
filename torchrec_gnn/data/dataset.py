import hashlib
import json
import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from torchrec_gnn.data.splits import (
    TEST,
    TRAIN,
    VALID,
    as_keys,
    distinct,
    held_out,
    split_at_random,
)
from torchrec_gnn.data.vocabulary import Coded, Vocabulary, as_text
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import Edges, Pattern
from torchrec_gnn.options import Fraction, Seed, checked

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

log = logging.getLogger(__name__)

TO_ITEMS = ("user", "interacts", "item")
TO_USERS = ("item", "rev_interacts", "user")

SORTED = WeakIdKeyDictionary()
"""For pairs that came from the cache: their `Compressed` forms, by user and by item."""

IdPairs = tuple[Coded, Coded]
"""Users and items, in step."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Two vocabularies and three splits, each [2, pairs] of sorted positions.

    The splits are disjoint, except that a supplied `valid` may share pairs with `test`.
    """

    name: str
    users: Vocabulary
    items: Vocabulary
    train: Tensor
    valid: Tensor
    test: Tensor
    valid_is_supplied: bool
    """False if `valid` was held out of the training pairs that came with the data."""
    item_features: Tensor | None = None
    """[items, features] in float32, dense or sparse."""
    feature_names: list[str] | None = None
    titles: list[str] | None = None
    """For each item; empty where it is unknown."""
    weights: Tensor | None = None
    """A positive number for each of `all_pairs`."""
    rejected: Tensor = field(default_factory=lambda: torch.empty(2, 0, dtype=torch.long))
    """Pairs rated too low to be in a split. They are never recommended."""
    inherited: Tensor = field(default_factory=lambda: torch.empty(2, 0, dtype=torch.long))
    """After a warm start: pairs that earlier runs learnt and that are in none of the splits."""
    final_weights: Tensor | None = None
    """For learning from all pairs, where `weights` leave out repeats from later periods."""
    times: Tensor | None = None
    """Where the split used them: the time of each of `all_pairs`, which is its first row's."""
    split: Literal["given", "random", "last", "time"] = "given"
    is_own_log: bool = False
    """Unlike a benchmark it is there to be served, so by default a run ends on all its pairs."""
    notes: list[str] = field(default_factory=list)
    """What was read, merged and dropped, in sentences."""
    counts: dict[str, int] = field(default_factory=dict)
    """The same in numbers."""

    @staticmethod
    @checked
    def from_log(
        name: str, pairs: Any, test: Fraction = 0.2, holdout: Fraction = 0.1, seed: Seed = 0
    ) -> Dataset:
        """Tests on a random share `test` of each user's pairs; `holdout` is a share of the rest."""
        whole, rng = Dataset.from_ids(name, pairs, ([], []), holdout=0), np.random.default_rng(seed)
        part = torch.from_numpy(
            split_at_random(np.bincount(whole.train[0].numpy()), test, holdout, rng)
        )
        train, valid, tested = (whole.train[:, part == which] for which in (TRAIN, VALID, TEST))
        return replace(
            whole, train=train, valid=valid, test=tested, split="random", is_own_log=True
        )

    @staticmethod
    @checked
    def from_ids(
        name: str, train: Any, test: Any, valid: Any = None, holdout: Fraction = 0.1, seed: Seed = 0
    ) -> Dataset:
        """Each split is (users, items), two sequences in step of text or whole numbers.

        A pair counts once, and only as a training pair if it is one. Without `valid`, the share
        `holdout` of each user's training pairs takes its place.
        """
        given = {"train": train, "valid": ([], []) if valid is None else valid, "test": test}
        given = {part: _id_pairs(part, pairs) for part, pairs in given.items()}
        users, items = (
            Vocabulary.collect(set().union(*(ids[side].distinct for ids in given.values())))
            for side in (0, 1)
        )
        splits: dict[str, Tensor] = {}
        notes = []
        for part, sides in given.items():
            ends = zip((users, items), sides, strict=True)
            pairs = torch.stack(
                [known.positions(ids.distinct).take(ids.codes) for known, ids in ends]
            )
            splits[part] = distinct(pairs, len(items), without=splits.get("train"))
            if dropped := pairs.size(1) - splits[part].size(1):
                notes.append(
                    f"Dropped {dropped:,} {part} pairs that are repeats, or also in train."
                )
                log.warning(notes[-1])
        if valid is None and holdout:
            pairs = splits["train"]
            held = torch.from_numpy(
                held_out(np.bincount(pairs[0].numpy()), holdout, np.random.default_rng(seed))
            )
            splits["train"], splits["valid"] = pairs[:, ~held], pairs[:, held]
        train, valid_pairs, test = splits["train"], splits["valid"], splits["test"]
        return Dataset(name, users, items, train, valid_pairs, test, valid is not None, notes=notes)

    def with_features(self, ids: Any, features: Any) -> Dataset:
        """Adds item features: a tensor, array or SciPy matrix with a row for each of `ids`."""
        ids = as_text("the features", ids)
        if hasattr(features, "tocoo"):
            coo = features.tocoo()
            entries = torch.from_numpy(np.stack([coo.row, coo.col]))
            features = torch.sparse_coo_tensor(entries, coo.data, coo.shape, check_invariants=True)
        matrix = torch.as_tensor(features).detach().cpu().float()
        if matrix.dim() != 2 or matrix.size(0) != len(ids) or len(set(ids)) != len(ids):
            raise InputError(
                f"features of shape {tuple(matrix.shape)} need one row for each of "
                f"{len(set(ids))} distinct ids"
            )
        if missing := set(self.items.ids).difference(ids):
            raise InputError(f"{len(missing)} items have no features, such as {min(missing)!r}")
        rows, is_dense = Vocabulary(ids).positions(self.items.ids), matrix.layout == torch.strided
        matrix = (
            matrix[rows] if is_dense else matrix.to_sparse_coo().index_select(0, rows).coalesce()
        )
        if not (matrix if is_dense else matrix.values()).isfinite().all():
            raise InputError("the item features hold NaN or infinite values")
        return replace(self, item_features=matrix, feature_names=None)

    @property
    def num_features(self) -> int:
        return 0 if self.item_features is None else self.item_features.size(1)

    @property
    def num_users(self) -> int:
        return len(self.users)

    @property
    def num_items(self) -> int:
        return len(self.items)

    @cached_property
    def train_and_valid(self) -> Tensor:
        return distinct(torch.cat([self.train, self.valid], dim=1), self.num_items)

    @cached_property
    def all_pairs(self) -> Tensor:
        return distinct(torch.cat([self.train, self.valid, self.test], dim=1), self.num_items)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for data sets with the same id pairs in each split."""
        splits = self.train, self.valid, self.test
        header = self.users.ids, self.items.ids, [pairs.size(1) for pairs in splits]
        digest = hashlib.sha256(json.dumps([*header, self.valid_is_supplied]).encode())
        for pairs in splits:
            digest.update(np.ascontiguousarray(pairs.numpy(), dtype="<i8").data)
        return digest.hexdigest()[:16]

    @cached_property
    def features_fingerprint(self) -> str | None:
        if (x := self.item_features) is None:
            return None
        return _digest(x) if x.layout == torch.strided else _digest(x.indices(), x.values())

    @cached_property
    def weights_fingerprint(self) -> str | None:
        return None if self.weights is None else _digest(self.weights)

    @property
    def fingerprints(self) -> dict[str, str | None]:
        return {
            "fingerprint": self.fingerprint,
            "features": self.features_fingerprint,
            "weights": self.weights_fingerprint,
        }

    def weights_of(self, pairs: Tensor) -> Tensor | None:
        if self.weights is None:
            return None
        is_final = self.final_weights is not None and pairs.shape == self.all_pairs.shape
        return self.values_of(self.final_weights if is_final else self.weights, pairs)

    def values_of(self, values: Any, pairs: Tensor) -> Tensor:
        """Given a value for each of `all_pairs`, those of these pairs."""
        known, wanted = (as_keys(some, self.num_items) for some in (self.all_pairs, pairs))
        return values[np.searchsorted(known, wanted)]

    def graph(self, pairs: Tensor | None = None) -> HeteroData:
        """The pairs, by default the training ones, as edges both ways, with the original `ids`."""
        from torch_geometric.data import HeteroData  # takes seconds, and serving needs no graph

        pairs = self.train if pairs is None else pairs
        data = HeteroData()
        for node_type, vocabulary in ("user", self.users), ("item", self.items):
            data[node_type].num_nodes = len(vocabulary)
            data[node_type].ids = np.array(vocabulary.ids, dtype=object)
        if self.item_features is not None:
            data["item"].x = self.item_features
        data[TO_ITEMS].edge_index = pairs.clone()
        data[TO_USERS].edge_index = pairs.flip(0)
        if (weights := self.weights_of(pairs)) is not None:
            data[TO_ITEMS].edge_weight = data[TO_USERS].edge_weight = weights
        return data

    def graph_on(self, device: torch.device | str, pairs: Tensor) -> Graph:
        """`Graph.of(self.graph(pairs).to(device))` for sorted, distinct pairs, without copies."""
        users, items = pairs.to(device)
        weights, features = (
            None if part is None else part.to(device)
            for part in (self.weights_of(pairs), self.item_features)
        )
        pattern = Pattern(users, items, (self.num_users, self.num_items))
        pattern.memo("distinct", lambda: None)
        if users.is_cpu and pairs in SORTED:
            by_user, by_item = SORTED[pairs]
            pattern.memo("compressed", lambda: by_user)
            pattern.transposed.memo("compressed", lambda: by_item)
        return Graph(Edges(pattern, weights), features)

    def __repr__(self) -> str:
        train, valid, test = (pairs.size(1) for pairs in (self.train, self.valid, self.test))
        return (
            f"{self.name}: {self.num_users:,} users, {self.num_items:,} items; "
            f"{train:,} train, {valid:,} hold-out and {test:,} test pairs"
        )


def _digest(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:16]


def _id_pairs(part: str, pairs: Any) -> IdPairs:
    if len(pairs) == 2 and isinstance(pairs[0], Coded):
        return pairs
    if len(pairs) != 2 or len(pairs[0]) != len(pairs[1]):
        raise InputError(f"{part} should be (users, items), two sequences of the same length")
    return Coded.of(as_text(part, pairs[0])), Coded.of(as_text(part, pairs[1]))
