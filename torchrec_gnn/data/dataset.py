from __future__ import annotations

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from torchrec_gnn.data.splits import distinct, split_per_user
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.options import Fraction, Seed, checked

log = logging.getLogger(__name__)

TO_ITEMS = ("user", "interacts", "item")
TO_USERS = ("item", "rev_interacts", "user")

IdPairs = tuple[list[str], list[str]]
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

    @staticmethod
    @checked
    def from_log(
        name: str, pairs: Any, test: Fraction = 0.2, holdout: Fraction = 0.1, seed: Seed = 0
    ) -> Dataset:
        """Tests on a random share `test` of each user's pairs; `holdout` is a share of the rest."""
        whole, rng = Dataset.from_ids(name, pairs, ([], []), holdout=0), np.random.default_rng(seed)
        rest, tested = split_per_user(whole.train, test, rng)
        train, valid = split_per_user(rest, holdout, rng)
        return replace(whole, train=train, valid=valid, test=tested)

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
            Vocabulary.collect(set().union(*(ids[side] for ids in given.values())))
            for side in (0, 1)
        )
        splits: dict[str, Tensor] = {}
        for part, (user_ids, item_ids) in given.items():
            pairs = torch.stack([users.positions(user_ids), items.positions(item_ids)])
            splits[part] = distinct(pairs, len(items), without=splits.get("train"))
            if dropped := len(user_ids) - splits[part].size(1):
                log.warning(f"Dropped {dropped:,} {part} pairs that are repeats, or also in train.")
        if valid is None:
            rng = np.random.default_rng(seed)
            splits["train"], splits["valid"] = split_per_user(splits["train"], holdout, rng)
        return Dataset(name, users, items, **splits, valid_is_supplied=valid is not None)

    def with_features(self, ids: Any, features: Any) -> Dataset:
        """Adds item features: a tensor, array or SciPy matrix with a row for each of `ids`."""
        ids = _as_text("the features", ids)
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
        return replace(self, item_features=matrix)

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
        parts = [x] if x.layout == torch.strided else [x.indices(), x.values()]
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part.contiguous().numpy().data)
        return digest.hexdigest()[:16]

    def graph(self, pairs: Tensor | None = None) -> HeteroData:
        """The pairs, by default the training ones, as edges both ways, with the original `ids`."""
        pairs = self.train if pairs is None else pairs
        data = HeteroData()
        for node_type, vocabulary in ("user", self.users), ("item", self.items):
            data[node_type].num_nodes = len(vocabulary)
            data[node_type].ids = np.array(vocabulary.ids, dtype=object)
        if self.item_features is not None:
            data["item"].x = self.item_features
        data[TO_ITEMS].edge_index = pairs.clone()
        data[TO_USERS].edge_index = pairs.flip(0)
        return data

    def __repr__(self) -> str:
        train, valid, test = (pairs.size(1) for pairs in (self.train, self.valid, self.test))
        return (
            f"{self.name}: {self.num_users:,} users, {self.num_items:,} items; "
            f"{train:,} train, {valid:,} hold-out and {test:,} test pairs"
        )


def _id_pairs(part: str, pairs: Any) -> IdPairs:
    if len(pairs) != 2 or len(pairs[0]) != len(pairs[1]):
        raise InputError(f"{part} should be (users, items), two sequences of the same length")
    return _as_text(part, pairs[0]), _as_text(part, pairs[1])


def _as_text(owner: str, ids: Any) -> list[str]:
    ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    for kind in set(map(type, ids)):
        if not issubclass(kind, str | int | np.integer):
            raise InputError(
                f"an id of {owner} has type {kind.__name__}; use text or whole numbers"
            )
    return list(map(str, ids))
