"""A data set as tensors and plain values, for a run's file and for the cache."""

import json
from dataclasses import fields
from typing import Any

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.vocabulary import Vocabulary

PAIRS = ("train", "valid", "test", "rejected", "inherited")
# Stored as one JSON text each, since PyTorch's safe loader is slow at many small strings.
TEXTS = ("users", "items", "titles", "feature_names")


def to_plain(dataset: Dataset, as_used: bool = False) -> dict[str, Any]:
    """`as_used` doubles the size of the pairs, so that they can be used where they lie."""
    data = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    data |= {"users": dataset.users.ids, "items": dataset.items.ids}
    data |= {name: json.dumps(data[name]) for name in TEXTS}
    return data | {n: data[n].contiguous() if as_used else data[n].int() for n in PAIRS}


def from_plain(stored: dict[str, Any]) -> Dataset:
    """Format 1 has its ids as lists, and lacks the fields that have defaults."""
    data = stored | {name: stored[name].long() for name in PAIRS if name in stored}
    data |= {name: json.loads(data[name]) for name in TEXTS if isinstance(data.get(name), str)}
    data |= {side: Vocabulary(data[side]) for side in ("users", "items")}
    # Up to format 3, two flags stood for the split.
    is_random, is_timeless = data.pop("is_split_at_random", 0), data.pop("tests_cold_users", 1)
    data.setdefault("split", "random" if is_random else "given" if is_timeless else "time")
    return Dataset(**data)
