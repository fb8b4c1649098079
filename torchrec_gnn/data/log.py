"""A user's own log of interactions, as a data set."""

import logging
import os
from pathlib import Path
from typing import Any

from torch_geometric.data import HeteroData

from torchrec_gnn.data.cache import cached
from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.item_table import with_item_table
from torchrec_gnn.data.log_rows import read_rows
from torchrec_gnn.data.log_settings import ITEM_TABLE_OPTIONS, LogSettings
from torchrec_gnn.data.preparing import prepare
from torchrec_gnn.data.split_files import read_splits
from torchrec_gnn.data.tables.memory import node_ids
from torchrec_gnn.data.tables.sources import existing_file
from torchrec_gnn.graph import find_edges
from torchrec_gnn.options import Folder, OptionError, checked

log = logging.getLogger(__name__)


def read_log(source: Any, name: str | None = None, **options: Any) -> Dataset:
    """Reads, prepares and splits a table with one row per interaction.

    Args:
        source: A file, a data frame, a SciPy matrix of users × items, or a `HeteroData`.
        name: What results call the data. Defaults to the file's name.
        options: Those of `LogSettings`.
    """
    settings = LogSettings(**options)
    name = name or (Path(source).name if _is_path(source) else type(source).__name__)

    def build() -> Dataset:
        dataset = prepare(name, read_rows(source, settings), settings)
        if isinstance(source, HeteroData):
            item = find_edges(source)[2]
            if "x" in source[item]:
                dataset = dataset.with_features(node_ids(source, item), source[item].x)
        dataset = dataset if settings.item_table is None else with_item_table(dataset, settings)
        for note in dataset.notes:
            log.info(note)
        return dataset

    inputs = [source] if settings.item_table is None else [source, settings.item_table]
    if not (settings.cache and all(map(_is_path, inputs))):
        return build()
    recipe = [name, str(source), settings.model_dump(mode="json")]  # the notes quote the paths
    return cached(list(map(existing_file, inputs)), recipe, build)


@checked
def file_dataset(path: Folder, mixed_ids: bool = False, **options: Any) -> Dataset:
    """`read_splits` for a folder, and `read_log` for a file."""
    if not path.expanduser().is_dir():
        return read_log(path, **options)
    name = options.pop("name", None)
    settings = LogSettings(**options)
    for option in settings.model_dump(exclude_defaults=True):
        if option not in ("holdout", "seed", "cache", "item_table", *ITEM_TABLE_OPTIONS):
            raise OptionError(f"{option} is for a table, and {path} is a folder of split files")
    dataset = read_splits(path, settings.holdout, settings.seed, mixed_ids, name, settings.cache)
    if settings.item_table is not None:
        dataset = with_item_table(dataset, settings)
        log.info(dataset.notes[-1])
    return dataset


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
