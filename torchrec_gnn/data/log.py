"""A user's own log of interactions, as a data set."""

import logging
from pathlib import Path
from typing import Any

from torch_geometric.data import HeteroData

from torchrec_gnn.data.cache import cached
from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.item_table import with_item_table
from torchrec_gnn.data.log_rows import read_rows
from torchrec_gnn.data.log_settings import ITEM_TABLE_OPTIONS, LogSettings
from torchrec_gnn.data.own_split import read_own_split, tables_in
from torchrec_gnn.data.preparing import prepare
from torchrec_gnn.data.split_files import find_file, read_splits
from torchrec_gnn.data.tables.files import is_path, parts_in, table_files
from torchrec_gnn.data.tables.memory import node_ids
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import find_edges
from torchrec_gnn.options import Folder, OptionError, checked

log = logging.getLogger(__name__)


def read_log(source: Any, name: str | None = None, **options: Any) -> Dataset:
    """Reads, prepares and splits a table with one row per interaction.

    Args:
        source: A file, a data frame, a SciPy matrix of users × items, or a `HeteroData`. Also a
            folder or a pattern of a table's parts, or a folder with a table for each split.
        name: What results call the data. Defaults to the file's name.
        options: Those of `LogSettings`.
    """
    name = name or (Path(source).name if is_path(source) else type(source).__name__)
    if is_path(source) and (folder := Path(source).expanduser()).is_dir():
        name = name or folder.resolve().name
        if options.get("test_path") is None and (tables := tables_in(folder)):
            source = tables.pop("train")
            given = {key: value for key, value in options.items() if value is not None}
            options = {f"{part}_path": table for part, table in tables.items()} | given
    settings = LogSettings(**options)

    def build() -> Dataset:
        if settings.test_path is None:
            dataset = prepare(name, read_rows(source, settings), settings)
        else:
            dataset = read_own_split(name, source, settings)
        if isinstance(source, HeteroData):
            item = find_edges(source)[2]
            if "x" in source[item]:
                dataset = dataset.with_features(node_ids(source, item), source[item].x)
        dataset = dataset if settings.item_table is None else with_item_table(dataset, settings)
        for note in dataset.notes:
            log.info(note)
        return dataset

    others = settings.valid_path, settings.test_path, settings.item_table
    inputs = [source, *(table for table in others if table is not None)]
    if not (settings.cache and all(map(is_path, inputs))):
        return build()
    files = [file for table in inputs for file in table_files(table)]
    # The notes quote the paths.
    recipe = [name, str(source), list(map(str, files)), settings.model_dump(mode="json")]
    return cached(files, recipe, build)


@checked
def file_dataset(path: Folder, mixed_ids: bool = False, **options: Any) -> Dataset:
    """`read_splits` for a folder of the papers' split files, and `read_log` for tables."""
    folder = path.expanduser()
    if not folder.is_dir() or tables_in(folder):
        return read_log(path, **options)
    if not find_file(folder, "train.txt"):
        if not parts_in(folder):
            raise InputError(
                f"{path} has no train.txt, no tables such as train.csv and test.csv, and no "
                "numbered parts of one table. To read one of its files, name that in dataset.path"
            )
        return read_log(path, **options)
    name = options.pop("name", None)
    if options.get("split") == "random":  # as its hold-out is, and as older runs' configs say
        del options["split"]
    settings = LogSettings(**options)
    for option in settings.model_dump(exclude_defaults=True):
        if option not in ("holdout", "seed", "cache", "item_table", *ITEM_TABLE_OPTIONS):
            raise OptionError(f"{option} is for a table, and {path} is a folder of split files")
    if settings.title is not None and settings.item_table is None:
        raise OptionError("title is about dataset.item_table, which is not set")
    dataset = read_splits(path, settings.holdout, settings.seed, mixed_ids, name, settings.cache)
    if settings.item_table is not None:
        dataset = with_item_table(dataset, settings)
        log.info(dataset.notes[-1])
    return dataset
