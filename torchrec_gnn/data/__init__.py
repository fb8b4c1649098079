"""Data sets: id vocabularies and splits."""

import importlib
from typing import TYPE_CHECKING, Any

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.demo import demo_dataset
from torchrec_gnn.data.published import published_dataset
from torchrec_gnn.data.split_files import read_splits
from torchrec_gnn.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torchrec_gnn.data.log import file_dataset, read_log

__all__ = [
    "Dataset",
    "Vocabulary",
    "demo_dataset",
    "file_dataset",
    "published_dataset",
    "read_log",
    "read_splits",
]


def __getattr__(name: str) -> Any:
    """The table readers take a while to import, and serving needs none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.log"), name)
