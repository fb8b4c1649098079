"""Ranked lists, in original ids."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from torchrec_gnn.data import Dataset
from torchrec_gnn.forks import delays_forks
from torchrec_gnn.ops import TopK

if TYPE_CHECKING:
    import pandas as pd

    from torchrec_gnn.serving.explaining import Reasons


class Recommendation(NamedTuple):
    user: str
    rank: int
    """From 1."""
    item: str
    score: float
    title: str | None


class Explained(NamedTuple):
    """A `Recommendation` with one more field, as programs may unpack that one's five."""

    user: str
    rank: int
    item: str
    score: float
    title: str | None
    because: dict[str, float]
    """The user's own items and their parts of the score, the largest first."""


class Recommendations:
    """A table with one row per recommendation: the first user's list, best first, then the next.

    Iterating gives the rows, and `users`, `ranks`, `items`, `scores`, `titles` and `because`
    the columns. `unknown_users` are those who were skipped, or served as new.
    """

    def __init__(
        self,
        asked: list[str],
        found: TopK,
        ids: list[str],
        titles: list[str] | None = None,
        reasons: Reasons | None = None,
        unknown_users: Sequence[str] = (),
    ) -> None:
        self._asked, self._found, self._ids, self._titles = asked, found, ids, titles
        self._reasons, self.unknown_users = reasons, list(unknown_users)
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
        return _pick(self._ids, self._positions)

    @cached_property
    def titles(self) -> list[str] | None:
        return self._titles and _pick(self._titles, self._positions)

    @cached_property
    def because(self) -> list[dict[str, float]] | None:
        if (reasons := self._reasons) is None:
            return None
        named = zip(_pick(reasons.ids, reasons.items.numpy()), reasons.parts.tolist(), strict=True)
        counts = np.bincount(reasons.places.numpy(), minlength=self._is_filled.size)
        return [dict(islice(named, count)) for count in counts[self._is_filled.ravel()].tolist()]

    def columns(self) -> dict[str, Any]:
        """By their names in a file; `title` and `because` only if there are any."""
        found = {"user": self.users, "rank": self.ranks, "item": self.items, "score": self.scores}
        optional = {"title": self.titles, "because": self.because}
        return found | {name: column for name, column in optional.items() if column is not None}

    @delays_forks  # a child could never finish an import that another thread had begun
    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Recommendation | Explained]:
        titles = self.titles or repeat(None)
        columns = self.users, self.ranks.tolist(), self.items, self.scores.tolist(), titles
        if self.because is None:
            return map(Recommendation, *columns)
        return map(Explained, *columns, self.because)

    def __getitem__(self, rows: Any) -> Any:
        """A row, or for a slice a list of them."""
        return self._rows[rows]

    @cached_property
    def _rows(self) -> list[Recommendation | Explained]:
        return list(self)

    def __repr__(self) -> str:
        return repr(self.to_pandas())


class BestUsers(Recommendations):
    """The first item's users, best first, then the next item's."""

    def __init__(self, asked: list[str], found: TopK, dataset: Dataset) -> None:
        titles = dataset.titles and _pick(dataset.titles, dataset.items.positions(asked).numpy())
        super().__init__(asked, found, dataset.users.ids, titles)

    @cached_property
    def users(self) -> list[str]:
        return _pick(self._ids, self._positions)

    @cached_property
    def items(self) -> list[str]:
        return _pick(self._asked, self._is_filled.nonzero()[0])

    @cached_property
    def titles(self) -> list[str] | None:
        return None if self._titles is None else _pick(self._titles, self._is_filled.nonzero()[0])


def _pick(texts: list[str], positions: np.ndarray) -> list[str]:
    return list(map(texts.__getitem__, positions.tolist()))
