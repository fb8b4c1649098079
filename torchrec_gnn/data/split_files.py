"""The papers' split format: `train.txt` and `test.txt`, with lines of `user item item ...`."""

from pathlib import Path

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.pair_lines import read_pairs
from torchrec_gnn.errors import InputError
from torchrec_gnn.options import Folder, Fraction, Seed, checked


@checked
def read_splits(
    path: Folder,
    holdout: Fraction = 0.1,
    seed: Seed = 0,
    mixed_ids: bool = False,
    name: str | None = None,
) -> Dataset:
    """Reads a folder with `train.txt`, `test.txt` and perhaps `valid.txt`.

    Args:
        holdout: The share of each user's training pairs to validate on, if there is no `valid.txt`.
        seed: Chooses those pairs.
        mixed_ids: Accept text or decimals among numeric ids, which otherwise mean a damaged file.
        name: What results call the data. Defaults to the folder's name.
    """
    folder = path.expanduser()
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; expected a folder with train.txt and test.txt")
    files = {part: find_file(folder, f"{part}.txt") for part in ("train", "test", "valid")}
    for part in "train", "test":
        if files[part] is None:
            raise InputError(f"{folder} has no {part}.txt")
    pairs = {part: read_pairs(file, mixed_ids) for part, file in files.items() if file}
    known = set(pairs["train"][0].distinct)
    for part, (users, _) in pairs.items():
        if known.isdisjoint(users.distinct):
            raise InputError(
                f"no user of {files[part]}, such as {users.distinct[0]!r}, is in train.txt"
            )
    return Dataset.from_ids(name or folder.resolve().name, **pairs, holdout=holdout, seed=seed)


def find_file(folder: Path, name: str) -> Path | None:
    """The file called `name`, in any letter case."""
    found = sorted(file for file in folder.glob("*") if file.name.lower() == name)
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None
