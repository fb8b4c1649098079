"""Sets of (user, item) pairs, held as [2, pairs] positions, sorted and distinct."""

import numpy as np
import torch
from torch import Tensor


def distinct(pairs: Tensor, num_items: int, without: Tensor | None = None) -> Tensor:
    """The pairs sorted, each once, less any that are in `without`."""
    keys = _first_of_each(np.sort(_keys(pairs, num_items)))
    if without is not None:
        keys = keys[~np.isin(keys, _keys(without, num_items), assume_unique=True)]
    return torch.from_numpy(np.stack(np.divmod(keys, num_items)))


def split_per_user(pairs: Tensor, share: float, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """(kept, held out): a random `share` of each user's pairs is held out, but never their last."""
    users = pairs[0].numpy()
    degree = np.bincount(users)
    # Rounding the running total holds the share overall even if most users have very few pairs.
    owed = np.ceil(np.cumsum(np.where(degree > 1, degree, 0)) * share - 1e-9)
    quota = np.minimum(np.diff(owed, prepend=0), degree - 1)
    shuffled = np.argsort(users + rng.random(len(users)) / 2)
    rank = np.arange(len(users)) - (np.cumsum(degree) - degree)[users]
    held = torch.zeros(len(users), dtype=torch.bool)
    held[shuffled[rank < quota[users]]] = True
    return pairs[:, ~held], pairs[:, held]


def _keys(pairs: Tensor, num_items: int) -> np.ndarray:
    return (pairs[0].long() * num_items + pairs[1]).numpy()


def _first_of_each(keys: np.ndarray) -> np.ndarray:
    """`np.unique` for sorted keys; that hashes them, which is many times slower."""
    return keys[np.diff(keys, prepend=-1) > 0]
