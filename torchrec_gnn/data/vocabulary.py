"""The translation between original ids and positions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.errors import InputError


class Vocabulary:
    """Ids are text, exactly as given. `ids[position]` is the way back."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = list(ids)

    @staticmethod
    def collect(ids: Iterable[str]) -> Vocabulary:
        """Distinct ids in an order that ignores the input's. Whole numbers come out ascending."""
        return Vocabulary(sorted(sorted(set(ids)), key=len))

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: Sequence[str]) -> Tensor:
        try:
            found = np.fromiter(map(self._position.__getitem__, ids), np.int64, len(ids))
        except KeyError as error:
            raise InputError(f"unknown id {error.args[0]!r}") from None
        return torch.from_numpy(found)

    def find(self, ids: Sequence[str]) -> Tensor:
        """As `positions`, with -1 for an unknown id."""
        found = np.fromiter(map(self._position.get, ids, repeat(-1)), np.int64, len(ids))
        return torch.from_numpy(found)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {id_: position for position, id_ in enumerate(self.ids)}


class Coded(NamedTuple):
    """A sequence of ids, as the distinct ones and where each of the sequence is among them."""

    distinct: list[str]
    codes: Tensor

    @staticmethod
    def of(ids: Iterable[str]) -> Coded:
        numbers: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, ids), np.int64)
        return Coded(list(numbers), torch.from_numpy(codes))


def as_text(owner: str, ids: Any) -> list[str]:
    ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    for kind in (kinds := set(map(type, ids))):
        if not issubclass(kind, str | int | np.integer):
            raise InputError(
                f"an id of {owner} has type {kind.__name__}; use text or whole numbers"
            )
    return ids if kinds == {str} else list(map(str, ids))


def loosely(id_: str) -> str:
    """Equal for ids that may be two spellings of one."""
    return id_.strip().casefold().lstrip("0").removesuffix(".0")
