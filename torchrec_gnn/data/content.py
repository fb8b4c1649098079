"""Published logs that come unsplit, with item features or titles."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.features import sparse, tf_idf

DECADES = range(1920, 2000, 10)


def read_ml100k(folder: Path, holdout: float, seed: int, name: str, **split: str) -> Dataset:
    """Every rating is an interaction. A film's features are its 19 genre flags and its decade."""
    films = [line.split("|") for line in (folder / "u.item").read_text("latin-1").splitlines()]
    rows = [
        [*map(int, film[5:]), *(film[2][-4:-1] == str(decade)[:3] for decade in DECADES)]
        for film in films
    ]
    time = {"time": 3} if split else {}
    dataset = _read_log(folder / "u.data", name, holdout=holdout, seed=seed, **time | split)
    titles = {film[0]: film[1] for film in films}
    dataset = dataset.with_features(list(titles), torch.tensor(rows))
    return replace(dataset, titles=[titles[film] for film in dataset.items.ids])


def read_ml_latest_small(
    folder: Path, holdout: float, seed: int, name: str, **split: str
) -> Dataset:
    """Every rating is an interaction. A film's features are its genres."""
    films = {"item_table": folder / "movies.csv", "features": "genres"}
    return _read_log(folder / "ratings.csv", name, holdout=holdout, seed=seed, **films | split)


def read_lastfm(folder: Path, holdout: float, seed: int, name: str) -> Dataset:
    """Every artist that a user played is an interaction, however often."""
    plays, artists = folder / "user_artists.dat", folder / "artists.dat"
    return _read_log(plays, name, holdout=holdout, seed=seed, item_table=artists)


def read_citeulike_t(folder: Path, holdout: float, seed: int, name: str) -> Dataset:
    """Line n is user or article n, and starts with a count. The features are words' TF-IDF."""
    libraries = _counted_lines(folder / "users.dat")
    users = [str(user) for user, items in enumerate(libraries) for _ in items]
    items = [item for library in libraries for item in library]
    counts = word_counts(folder / "mult.dat")
    dataset = Dataset.from_log(name, (users, items), holdout=holdout, seed=seed)
    return dataset.with_features([str(item) for item in range(len(counts))], tf_idf(counts))


def word_counts(file: Path) -> Tensor:
    """Articles × words, sparse, from lines of `count word:frequency ...`."""
    articles = _counted_lines(file)
    cells = " ".join(cell for article in articles for cell in article).replace(":", " ")
    words, counts = torch.from_numpy(np.array(cells.split(), dtype=np.int64)).view(-1, 2).T
    rows = torch.repeat_interleave(torch.tensor([len(article) for article in articles]))
    shape = len(articles), int(words.max()) + 1
    return sparse(rows, words, counts.float(), shape)


def _read_log(file: Path, name: str, **options: Any) -> Dataset:
    from torchrec_gnn.data.log import read_log  # slow to import, and most data sets need none of it

    return read_log(file, name, **{"split": "random"} | options)


def _counted_lines(file: Path) -> list[list[str]]:
    lines = [line.split() for line in file.read_text("ascii").splitlines()]
    for number, line in enumerate(lines, 1):
        if line[:1] != [str(len(line) - 1)]:
            raise ValueError(f"line {number} of {file.name} does not start with its own count")
    return [line[1:] for line in lines]
