"""A start from an earlier run, whose users and items may be others than today's."""

from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from torchrec_gnn.data import Dataset, Vocabulary
from torchrec_gnn.data.protocol import Protocol, plan
from torchrec_gnn.data.splits import as_keys, distinct
from torchrec_gnn.data.stored import from_plain
from torchrec_gnn.errors import InputError
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.tensor_files import read_run

SPLITS = "train", "valid", "test"


class WarmStart:
    def __init__(self, run: Path, dataset: Dataset) -> None:
        self.run, self.dataset = run, dataset
        saved = read_run(run)
        self.recipe, self.weights = saved["recipe"], saved["weights"]
        # Under `final`, the saved model learnt all pairs, and would leave none to hold out.
        self.tested_weights = saved.get("tested_weights")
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

    def splits(self, protocol: Protocol) -> dict[str, Tensor]:
        """Today's splits, changed so that nothing is held out that an earlier run has learnt."""
        source, today, earlier = self.recipe["protocol"], self.dataset, self.earlier
        if source == "paper" != protocol:
            self._refuse(
                "under protocol=paper it saw pairs that this run holds out; "
                "train it with protocol=validation"
            )
        pairs, size = today.all_pairs, today.num_items
        keys = as_keys(pairs, size)
        learnt = earlier.train if self.tested_weights else plan(earlier, source).final_train
        learnt = self._today(torch.cat([learnt, earlier.inherited], 1))
        is_learnt = np.isin(keys, as_keys(learnt, size))
        marks = {name: np.isin(keys, as_keys(getattr(today, name), size)) for name in SPLITS}
        if today.split == earlier.split == "random":
            # Drawn afresh each day, the held-out pairs would soon all have been learnt once.
            before = {
                n: np.isin(keys, as_keys(self._today(getattr(earlier, n)), size)) for n in SPLITS
            }
            is_known = np.any(list(before.values()), axis=0)
            marks = {name: np.where(is_known, before[name], marks[name]) for name in SPLITS}
        for name in ["test"] if protocol == "paper" else ["valid", "test"]:
            marks["train"] |= marks[name] & is_learnt
            marks[name] &= ~is_learnt
            if getattr(today, name).numel() and not marks[name].any():
                self._refuse(
                    f"under protocol={source} it saw pairs that this run holds out, and no others "
                    "are left. It takes new pairs, or a run with protocol=validation"
                )
        found = {name: pairs[:, torch.from_numpy(marks[name])] for name in SPLITS}
        return found | {"inherited": distinct(learnt, size, without=pairs)}

    def _today(self, pairs: Tensor) -> Tensor:
        """The earlier run's pairs in today's positions, less those with an id that is gone."""
        pairs = torch.stack([self.positions["user"][pairs[0]], self.positions["item"][pairs[1]]])
        return pairs[:, (pairs >= 0).all(0)]

    @torch.no_grad()
    def copy_into(self, model: GraphRecommender, loss: Loss, is_tested: bool) -> None:
        """Rows go by id, and new ones keep their start. The other weights go to the same class."""
        weights = (is_tested and self.tested_weights) or self.weights
        parameters = dict(model.named_parameters())
        tables = {n: side for n, side in model.rows.items() if len(parameters.get(n, ()))}
        is_same = self.recipe["model"]["_target_"] == model.describe()["_target_"]
        width = model.describe().get("embedding_dim")
        copied = [name for name in tables if len(weights.get(f"model.{name}", ()))]
        for name in copied:
            self._copy_rows(name, weights[f"model.{name}"], parameters[name], tables[name], width)
        if not (copied or (is_same and not tables)):
            self._refuse(f"it and {type(model).__name__} have no table in common")
        counts = self.earlier.num_users, self.earlier.num_items
        parts: dict[str, nn.Module] = {"model": model, "loss": loss} if is_same else {}
        for prefix, part in parts.items():
            # Our models declare all their tables. In another, a weight that is as long as a table
            # might be one, with its rows in another order.
            is_ours = type(part).__module__.startswith("torchrec_gnn.models.")
            for name, weight in part.state_dict().items():
                given = weights.get(f"{prefix}.{name}")
                fits = given is not None and given.shape == weight.shape and name not in tables
                fits = fits and name not in model.fitted
                if fits and (is_ours or not (given.dim() and len(given) in counts)):
                    weight.copy_(given)

    def _copy_rows(
        self, name: str, given: Tensor, table: Tensor, side: str, own_width: int | None
    ) -> None:
        positions = self.positions[side]
        if given.shape[1:] != table.shape[1:]:
            if (width := self.recipe["model"].get("embedding_dim")) != own_width:
                self._refuse(f"that run has model.embedding_dim={width}, and this one {own_width}")
            if given.shape[2:] != table.shape[2:] or abs(given.size(1) - table.size(1)) > 1:
                self._refuse(f"that run has no {name} of shape {tuple(table.shape)}")
            # One of the two keeps a column of its vectors for something that is not learnt.
            shared = min(given.size(1), table.size(1))
            given, table = given[:, :shared], table[:, :shared]
        table[positions[positions >= 0]] = given[positions >= 0].to(table.device)

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"train.init_from={self.run}: {problem}")


def _names(dataset: Dataset, side: str) -> Vocabulary:
    if side == "feature":
        unnamed = [f"{n} of {dataset.num_features}" for n in range(dataset.num_features)]
        return Vocabulary(dataset.feature_names or unnamed)
    return dataset.users if side == "user" else dataset.items
