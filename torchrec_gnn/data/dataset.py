from __future__ import annotations

import hashlib
import json
import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from torchrec_gnn.data.splits import distinct, split_per_user
from torchrec_gnn.data.vocabulary import Vocabulary

log = logging.getLogger(__name__)

TO_ITEMS = ("user", "interacts", "item")
TO_USERS = ("item", "rev_interacts", "user")

IdPairs = tuple[list[str], list[str]]
"""Users and items, in step."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Two vocabularies and three disjoint splits, each [2, pairs] of sorted positions."""

    name: str
    users: Vocabulary
    items: Vocabulary
    train: Tensor
    valid: Tensor
    test: Tensor
    valid_is_supplied: bool
    """False if `valid` was held out of the training pairs that came with the data."""

    @staticmethod
    def from_ids(
        name: str,
        train: IdPairs,
        test: IdPairs,
        valid: IdPairs | None = None,
        holdout: float = 0.1,
        seed: int = 0,
    ) -> Dataset:
        """A pair counts once, in the first of train, valid and test that has it.

        Without `valid`, the share `holdout` of each user's training pairs takes its place.
        """
        given = {"train": train, "valid": valid or ([], []), "test": test}
        users, items = (
            Vocabulary.collect(set().union(*(ids[side] for ids in given.values())))
            for side in (0, 1)
        )
        splits: dict[str, Tensor] = {}
        for part, (user_ids, item_ids) in given.items():
            pairs = torch.stack([users.positions(user_ids), items.positions(item_ids)])
            earlier = torch.cat(list(splits.values()), dim=1) if splits else None
            splits[part] = distinct(pairs, len(items), without=earlier)
            if dropped := len(user_ids) - splits[part].size(1):
                log.warning(f"Dropped {dropped:,} {part} pairs that repeat an earlier pair.")
        if valid is None:
            rng = np.random.default_rng(seed)
            splits["train"], splits["valid"] = split_per_user(splits["train"], holdout, rng)
        return Dataset(name, users, items, **splits, valid_is_supplied=valid is not None)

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

    def graph(self, pairs: Tensor | None = None) -> HeteroData:
        """The pairs, by default the training ones, as edges both ways, with the original `ids`."""
        pairs = self.train if pairs is None else pairs
        data = HeteroData()
        for node_type, vocabulary in ("user", self.users), ("item", self.items):
            data[node_type].num_nodes = len(vocabulary)
            data[node_type].ids = np.array(vocabulary.ids, dtype=object)
        data[TO_ITEMS].edge_index = pairs.clone()
        data[TO_USERS].edge_index = pairs.flip(0)
        return data

    def __repr__(self) -> str:
        train, valid, test = (pairs.size(1) for pairs in (self.train, self.valid, self.test))
        return (
            f"{self.name}: {self.num_users:,} users, {self.num_items:,} items; "
            f"{train:,} train, {valid:,} hold-out and {test:,} test pairs"
        )
