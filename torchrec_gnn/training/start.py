"""A start from an earlier run, whose users and items may be others than today's."""

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor, nn

from torchrec_gnn.data import Dataset, Vocabulary
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.data.stored import from_plain
from torchrec_gnn.errors import InputError
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.training.protocol import Protocol, plan
from torchrec_gnn.training.saved import read_run


class WarmStart:
    def __init__(self, run: Path, dataset: Dataset) -> None:
        self.run, self.dataset = run, dataset
        saved = read_run(run)
        self.recipe, self.weights = saved["recipe"], saved["weights"]
        self.earlier = from_plain(saved["dataset"])
        self.positions = {
            side: _names(dataset, side).find(_names(self.earlier, side).ids)
            for side in ("user", "item", "feature")
        }
        """Where each of the earlier run's ids is today, or -1."""
        if not (self.positions["item"] >= 0).any():
            self._refuse(
                f"it has none of these items; its ids look like {self.earlier.items.ids[0]!r}"
            )

    def leaked_pairs(self, protocol: Protocol) -> Tensor:
        """Those that are held out today although the earlier run learnt them."""
        source, dataset = self.recipe["protocol"], self.dataset
        if source == "paper" != protocol:
            self._refuse(
                "under protocol=paper it saw pairs that this run holds out; "
                "train it with protocol=validation"
            )
        users, items = plan(self.earlier, source).final_train
        learnt = torch.stack([self.positions["user"][users], self.positions["item"][items]])
        learnt = distinct(learnt[:, (learnt >= 0).all(0)], dataset.num_items)
        held = [dataset.test] if protocol == "paper" else [dataset.valid, dataset.test]
        unseen = [distinct(pairs, dataset.num_items, without=learnt) for pairs in held]
        if any(
            pairs.numel() and not left.numel() for pairs, left in zip(held, unseen, strict=True)
        ):
            self._refuse(
                f"under protocol={source} it saw pairs that this run holds out, and too few others "
                "are left. It takes new pairs, or a run with protocol=validation"
            )
        unseen_pairs = distinct(torch.cat(unseen, dim=1), dataset.num_items)
        return distinct(torch.cat(held, dim=1), dataset.num_items, without=unseen_pairs)

    @torch.no_grad()
    def copy_into(self, model: GraphRecommender, loss: Loss) -> None:
        """Rows go by id, and new ones keep their start. The other weights go to the same class."""
        parameters = dict(model.named_parameters())
        tables = {n: side for n, side in model.rows.items() if len(parameters.get(n, ()))}
        is_same = self.recipe["model"]["_target_"] == model.describe()["_target_"]
        copied = [name for name in tables if self._copy_rows(name, parameters[name], tables[name])]
        if not (copied or (is_same and not tables)):
            self._refuse(f"{type(model).__name__} has no tables that it could start")
        counts = self.earlier.num_users, self.earlier.num_items
        parts: dict[str, nn.Module] = {"model": model, "loss": loss} if is_same else {}
        for prefix, part in parts.items():
            for name, weight in part.state_dict().items():
                given = self.weights.get(f"{prefix}.{name}")
                # One that is as long as a table might be one, with its rows in another order.
                fits = given is not None and given.shape == weight.shape and name not in tables
                if fits and not (given.dim() and len(given) in counts):
                    weight.copy_(given)

    def _copy_rows(self, name: str, table: Tensor, side: str) -> bool:
        given, positions = self.weights.get(f"model.{name}"), self.positions[side]
        if given is None or not len(given):
            return False
        if given.shape[1:] != table.shape[1:]:
            self._refuse(f"that run has no {name} of shape {tuple(table.shape)}")
        table[positions[positions >= 0]] = given[positions >= 0]
        return True

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"train.init_from={self.run}: {problem}")


def trained_on(dataset: Dataset, pairs: Tensor) -> Dataset:
    """The data set with these pairs moved from its hold-out and test to train."""
    if not pairs.numel():
        return dataset
    valid, test = (distinct(p, dataset.num_items, pairs) for p in (dataset.valid, dataset.test))
    train = distinct(torch.cat([dataset.train, pairs], dim=1), dataset.num_items)
    return replace(dataset, train=train, valid=valid, test=test)


def _names(dataset: Dataset, side: str) -> Vocabulary:
    if side == "feature":
        unnamed = [f"{n} of {dataset.num_features}" for n in range(dataset.num_features)]
        return Vocabulary(dataset.feature_names or unnamed)
    return dataset.users if side == "user" else dataset.items
