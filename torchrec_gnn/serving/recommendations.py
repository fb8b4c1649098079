"""Ranked lists, in original ids."""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from torchrec_gnn.data import Dataset
from torchrec_gnn.forks import delays_forks
from torchrec_gnn.ops import TopK

if TYPE_CHECKING:
    import pandas as pd


class Recommendation(NamedTuple):
    user: str
    rank: int
    """From 1."""
    item: str
    score: float
    title: str | None


class Recommendations:
    """A table with one row per recommendation: the first user's list, best first, then the next.

    Iterating gives the rows, and `users`, `ranks`, `items`, `scores` and `titles` the columns.
    """

    def __init__(self, asked: list[str], found: TopK, dataset: Dataset) -> None:
        self._asked, self._found, self._dataset = asked, found, dataset
        positions = found.indices.numpy(force=True)
        self._is_filled = positions >= 0
        self._positions = positions[self._is_filled]

    @cached_property
    def users(self) -> list[str]:
        return _pick(self._asked, self._is_filled.nonzero()[0])

    @property
    def ranks(self) -> np.ndarray:
        return self._is_filled.nonzero()[1] + 1

    @property
    def scores(self) -> np.ndarray:
        return self._found.scores.numpy(force=True)[self._is_filled]

    @cached_property
    def items(self) -> list[str]:
        return _pick(self._dataset.items.ids, self._positions)

    @cached_property
    def titles(self) -> list[str] | None:
        return self._dataset.titles and _pick(self._dataset.titles, self._positions)

    def columns(self) -> dict[str, Any]:
        """By their names in a file; `title` only if the run has titles."""
        found = {"user": self.users, "rank": self.ranks, "item": self.items, "score": self.scores}
        return found if self.titles is None else found | {"title": self.titles}

    @delays_forks  # a child could never finish an import that another thread had begun
    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Recommendation]:
        columns = self.users, self.ranks.tolist(), self.items, self.scores.tolist()
        return map(Recommendation, *columns, self.titles or repeat(None))

    def __getitem__(self, rows: Any) -> Any:
        """A row, or for a slice a list of them."""
        return self._rows[rows]

    @cached_property
    def _rows(self) -> list[Recommendation]:
        return list(self)

    def __repr__(self) -> str:
        return repr(self.to_pandas())


def _pick(texts: list[str], positions: np.ndarray) -> list[str]:
    return list(map(texts.__getitem__, positions.tolist()))
