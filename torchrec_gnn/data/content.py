"""Published logs that come unsplit and with item features."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from torchrec_gnn.data.dataset import Dataset

DECADES = range(1920, 2000, 10)


def read_ml100k(folder: Path, holdout: float, seed: int, name: str) -> Dataset:
    """Every rating is an interaction. A film's features are its 19 genre flags and its decade."""
    users, items = np.loadtxt(folder / "u.data", dtype=str, usecols=(0, 1), unpack=True).tolist()
    films = [line.split("|") for line in (folder / "u.item").read_text("latin-1").splitlines()]
    rows = [
        [*map(int, film[5:]), *(film[2][-4:-1] == str(decade)[:3] for decade in DECADES)]
        for film in films
    ]
    dataset = Dataset.from_log(name, (users, items), holdout=holdout, seed=seed)
    return dataset.with_features([film[0] for film in films], torch.tensor(rows))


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
    entries = torch.stack([rows, words])
    return torch.sparse_coo_tensor(entries, counts.float(), shape, check_invariants=True).coalesce()


def tf_idf(counts: Tensor) -> Tensor:
    entries = counts.indices()
    rarity = (len(counts) / torch.bincount(entries[1])).log()
    values = (1 + counts.values().log()) * rarity[entries[1]]
    return torch.sparse_coo_tensor(entries, values, counts.shape, check_invariants=True).coalesce()


def _counted_lines(file: Path) -> list[list[str]]:
    lines = [line.split() for line in file.read_text("ascii").splitlines()]
    for number, line in enumerate(lines, 1):
        if line[:1] != [str(len(line) - 1)]:
            raise ValueError(f"line {number} of {file.name} does not start with its own count")
    return [line[1:] for line in lines]
