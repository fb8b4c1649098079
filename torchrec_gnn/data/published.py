"""The data sets that papers report on, read from disk or downloaded."""

import json
import logging
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import filelock
import platformdirs

from torchrec_gnn.data.content import (
    read_citeulike_t,
    read_lastfm,
    read_ml100k,
    read_ml_latest_small,
)
from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.split_files import find_file, read_splits
from torchrec_gnn.data.splits import Split, Ties
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing
from torchrec_gnn.options import Folder, Fraction, OptionError, Seed, checked

log = logging.getLogger(__name__)

LIGHTGCN = "https://raw.githubusercontent.com/kuandeng/LightGCN/master/Data"
RECZOO = "https://huggingface.co/datasets/reczoo"


class Source(NamedTuple):
    folder: str
    url: str
    md5: dict[str, str | None]
    """By the publisher's file names."""
    read: Callable[..., Dataset] = read_splits
    is_zip: bool = False
    """Whether `url` is one archive, which has the files at its top or in `folder`."""
    has_times: bool = False


SOURCES = {
    "gowalla": Source(
        "gowalla",
        f"{LIGHTGCN}/gowalla",
        {
            "train.txt": "5eec1eb2edb8dd648377d348b8e136cf",
            "test.txt": "c04e2c4bcd2389f53ed8281816166149",
        },
    ),
    "yelp2018": Source(
        "yelp2018",
        f"{LIGHTGCN}/yelp2018",
        {
            "train.txt": "1b8b5d22a227e01d6de002c53d32b4c4",
            "test.txt": "0d57d7399862c32152b045ec5d2698e7",
        },
    ),
    "amazon_book": Source(
        "amazon-book",
        f"{LIGHTGCN}/amazon-book",
        {
            "train.txt": "c916ecac04ca72300a016228258b41ed",
            "test.txt": "30f8ccfea18d25007ba9fb9aba4e174d",
        },
    ),
    "amazon_cds": Source(
        "AmazonCDs_m1",
        f"{RECZOO}/AmazonCDs_m1/resolve/main",
        {
            "train.txt": "2df6a35cac4373cf3eef95f75568da0a",
            "test.txt": "d29acb66d0fb74bc3bc0791cbbce5cf2",
        },
    ),
    "amazon_beauty": Source(
        "AmazonBeauty_m1",
        f"{RECZOO}/AmazonBeauty_m1/resolve/main",
        {
            "train.txt": "53cc9d39bc79f13c9bd3e75bd5121d1d",
            "test.txt": "66fb687136d55b51742905ece189da31",
        },
    ),
    "ml1m": Source(
        "Movielens1M_m1",
        "https://raw.githubusercontent.com/Wenhui-Yu/LCFN/master/dataset/Movielens",
        {
            "train_data.json": "4229bc5369f943918103daf7fd92e920",
            "validation_data.json": "60be3b377d39806f80a43e37c94449f6",
            "test_data.json": "cdd3ad819512cb87dad2f098c8437df2",
        },
    ),
    "citeulike_a": Source(
        "CiteUlikeA_m1",
        "https://raw.githubusercontent.com/chenchongthu/ENMF/master/data/citeulike",
        {
            "train.txt": "f037c7ac8f9d8142bb5fd137ff61ad0c",
            "test.txt": "c9d2de139ac69d480264b6221a567324",
        },
    ),
    "citeulike_t": Source(
        "citeulike-t",
        "https://raw.githubusercontent.com/js05212/citeulike-t/master",
        {
            "users.dat": "4e6b896cc923445803c1b8f12eb1c3bd",
            "mult.dat": "b8fdefb63bdd4c9b56bc5b7c488b3184",
        },
        read_citeulike_t,
    ),
    "ml100k": Source(
        "ml-100k",
        "https://files.grouplens.org/datasets/movielens/ml-100k.zip",
        {"u.data": None, "u.item": None},
        read_ml100k,
        is_zip=True,
        has_times=True,
    ),
    "ml_latest_small": Source(
        "ml-latest-small",
        "https://files.grouplens.org/datasets/movielens/ml-latest-small.zip",
        {"ratings.csv": None, "movies.csv": None},
        read_ml_latest_small,
        is_zip=True,
        has_times=True,
    ),
    "lastfm": Source(
        "hetrec2011-lastfm-2k",
        "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip",
        {"user_artists.dat": None, "artists.dat": None},
        read_lastfm,
        is_zip=True,
    ),
}

# Files published as one JSON list of items per user, and their names once rewritten as lines.
FROM_JSON = {
    "train_data.json": "train.txt",
    "validation_data.json": "valid.txt",
    "test_data.json": "test.txt",
}


@checked
def published_dataset(
    name: str,
    root: Folder | None = None,
    holdout: Fraction = 0.1,
    seed: Seed = 0,
    url: str | None = None,
    split: Split = "auto",
    ties: Ties = "chance",
) -> Dataset:
    """Reads a named data set from its folder under `root`, first downloading what is missing.

    Args:
        root: Defaults to the user's cache folder. It is only read if the files are there.
        holdout: As in `read_splits`.
        seed: As in `read_splits`.
        url: A mirror of the publisher's folder or archive. Checksums still apply.
        split: "auto" is the papers' own. The others are as for a log, where the rows have times.
        ties: As for a log.
    """
    if name not in SOURCES:
        raise OptionError(f"name={name!r}: should be one of {', '.join(SOURCES)}")
    source, by_time = SOURCES[name], _by_time(name, split, ties)
    try:
        root = root or platformdirs.user_cache_path("torchrec_gnn") / "data"
    except RuntimeError:
        raise InputError(f"there is no home folder to keep {name} in; set data_root") from None
    folder = root.expanduser() / source.folder
    if _missing(source, folder):  # otherwise the folder need not be writable
        try:
            with filelock.FileLock(folder / ".lock"):  # which makes the folder
                _fetch(source, (url or source.url).rstrip("/"), folder)
        except OSError as error:
            raise InputError(
                f"{name} cannot be downloaded to {folder}: {error}. Choose another data_root"
            ) from None
    try:
        dataset = source.read(folder, holdout, seed, name=name, **by_time)
    except InputError:
        raise
    except (ValueError, IndexError) as error:
        raise InputError(f"the files in {folder} are not as published: {error}") from None
    return replace(dataset, is_own_log=False)


def _by_time(name: str, split: Split, ties: Ties) -> dict[str, str]:
    source = SOURCES[name]
    if split != "auto" and source.read is read_splits:
        raise OptionError(f"split={split}: {name} is published as split files, without its rows")
    if split in ("auto", "random"):
        if ties == "order":
            raise OptionError("ties=order needs split=last or time")
        return {}
    if not source.has_times:
        raise OptionError(f"split={split}: {name} has no times")
    return {"split": split, "ties": ties}


def _missing(source: Source, folder: Path) -> list[str]:
    return [file for file in source.md5 if find_file(folder, FROM_JSON.get(file, file)) is None]


def _fetch(source: Source, url: str, folder: Path) -> None:
    for file in _missing(source, folder):
        if source.is_zip:
            _extract(url, file, folder)
        else:
            download(f"{url}/{file}", folder / file, source.md5[file])
        if file in FROM_JSON:
            _rewrite_as_lines(folder / file, folder / FROM_JSON[file])


def download(url: str, file: Path, md5: str | None) -> None:
    """The file appears only once it is whole and matches its checksum."""
    import pooch  # slow to import, and most runs download nothing

    log.info(f"Downloading {url} to {file.parent}")
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        known_hash = md5 and f"md5:{md5}"
        pooch.retrieve(url, known_hash, fname=file.name, path=file.parent, progressbar=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{file} is missing, and downloading {url} failed: {error}\n"
            "Try again, or point data_root at a folder that has the data."
        ) from None


def _extract(url: str, name: str, folder: Path) -> None:
    archive = folder / "download.zip"
    if not archive.exists():
        download(url, archive, None)
    try:
        with zipfile.ZipFile(archive) as files:
            member = name if name in files.namelist() else f"{folder.name}/{name}"
            _write_whole(folder / name, files.read(member))
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        archive.unlink()
        raise InputError(f"the archive from {url} is damaged: {error}. Try again") from None


def _rewrite_as_lines(source: Path, target: Path) -> None:
    rows = enumerate(json.loads(source.read_bytes()))
    lines = (f"{user} {' '.join(map(str, items))}\n" for user, items in rows)
    _write_whole(target, "".join(lines).encode())


def _write_whole(file: Path, content: bytes) -> None:
    with replacing(file) as partial:
        partial.write(content)
