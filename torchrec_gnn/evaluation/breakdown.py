"""What the mean over users hides: each user's metrics, and recall by K, activity and popularity."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern

NUM_GROUPS = 5
MAX_CURVE_POINTS = 100


class Breakdown:
    """Collects from the lists that an `Evaluator` makes, so nothing is ranked twice."""

    def __init__(
        self, relevant: Pattern, user_degree: Tensor, item_degree: Tensor, ks: Sequence[int]
    ) -> None:
        self.ks, self.num_items = sorted(set(ks)), relevant.shape[1]
        self.num_relevant, self.relevant_items = _array(relevant.row_lengths), _array(relevant.col)
        self.user_degree, self.item_degree = _array(user_degree), _array(item_degree)
        self._hits: list[Tensor] = []
        self._values: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, users: Tensor, lists: Tensor, hits: Tensor, values: dict[str, Tensor]) -> None:
        row, rank = hits.nonzero(as_tuple=True)
        self._hits.append(torch.stack([users[row], lists[row, rank], rank]))
        for name, block in values.items():
            self._values[name].append(block.float())

    def per_user(self) -> dict[str, np.ndarray]:
        """`user` holds the tested users' positions, and `METRIC@K` their values."""
        columns = {"user": self.num_relevant.nonzero()[0]}
        for name, blocks in self._values.items():
            values = _array(torch.cat(blocks).T.contiguous())
            columns |= {f"{name}@{k}": row for k, row in zip(self.ks, values, strict=True)}
        return columns

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """As in `breakdown.json`."""
        user, item, rank = _array(torch.cat(self._hits, 1))
        share = 1 / self.num_relevant[user]  # of its user's recall
        tested = self.user_degree[self.num_relevant > 0]
        depth = min(self.ks[-1], self.num_items)
        curve = np.bincount(rank, share, depth).cumsum() / len(tested)
        points = np.arange(1, depth + 1)
        if depth > MAX_CURVE_POINTS:
            points = np.geomspace(1, depth, MAX_CURVE_POINTS).round().astype(int)
        return {
            "by_k": [
                {"k": k, "recall": float(curve[min(k, depth) - 1])}
                for k in sorted({*points.tolist(), *self.ks})
            ],
            "by_activity": self._groups("users", tested, self.user_degree[user], rank, share),
            "by_popularity": self._groups(
                "pairs",
                self.item_degree[self.relevant_items],
                self.item_degree[item],
                rank,
                np.ones_like(share),
            ),
        }

    def _groups(
        self,
        unit: str,
        degrees: np.ndarray,
        hit_degrees: np.ndarray,
        ranks: np.ndarray,
        gains: np.ndarray,
    ) -> list[dict[str, Any]]:
        """About equal groups of `degrees`, which keep equal ones together, and each one's gains."""
        quantiles = np.arange(1, NUM_GROUPS + 1) / NUM_GROUPS
        rows, below = [], -1
        for top in np.unique(np.quantile(degrees, quantiles, method="inverted_cdf")):
            members = degrees[(degrees > below) & (degrees <= top)]
            inside = (hit_degrees > below) & (hit_degrees <= top)
            recalls = {
                f"recall@{k}": float(gains[inside & (ranks < k)].sum() / len(members))
                for k in self.ks
            }
            span = {"min_degree": int(members.min()), "max_degree": int(top)}
            rows.append(span | {unit: len(members)} | recalls)
            below = top
        return rows


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
