"""The papers' split format: `train.txt` and `test.txt`, with lines of `user item item ...`."""

from dataclasses import replace
from pathlib import Path

from torchrec_gnn.data.cache import cached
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
    cache: bool = True,
) -> Dataset:
    """Reads a folder with `train.txt`, `test.txt` and perhaps `valid.txt`.

    Args:
        holdout: The share of each user's training pairs to validate on, if there is no `valid.txt`.
        seed: Chooses those pairs.
        mixed_ids: Accept text or decimals among numeric ids, which otherwise mean a damaged file.
        name: What results call the data. Defaults to the folder's name.
        cache: Keep the result in the user's cache folder, and look for it there.
    """
    folder = path.expanduser()
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; expected a folder with train.txt and test.txt")
    files = {part: find_file(folder, f"{part}.txt") for part in ("train", "test", "valid")}
    for part in "train", "test":
        if files[part] is None:
            raise InputError(f"{folder} has no {part}.txt")
    found = {part: file for part, file in files.items() if file}
    name = name or folder.resolve().name

    def build() -> Dataset:
        notes: list[str] = []
        pairs = {part: read_pairs(file, notes, mixed_ids) for part, file in found.items()}
        known = set(pairs["train"][0].distinct)
        for part, ((users, _), _) in pairs.items():
            if known.isdisjoint(users):
                raise InputError(f"no user of {found[part]}, such as {users[0]!r}, is in train.txt")
        dataset = Dataset.from_ids(name, **pairs, holdout=holdout, seed=seed)
        return replace(dataset, notes=notes + dataset.notes)

    options = [str(folder), list(found), holdout, seed, mixed_ids, name]
    return cached(list(found.values()), options, build) if cache else build()


def find_file(folder: Path, name: str) -> Path | None:
    """The file called `name`, in any letter case."""
    found = sorted(file for file in folder.glob("*") if file.name.lower() == name)
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None
