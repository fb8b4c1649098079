"""A large generated log: long-tailed users and items, with tastes planted in it."""

import numpy as np
from torch import Tensor

from torchrec_gnn.data.splits import as_pairs, first_of_each

PAIRS_PER_USER, PAIRS_PER_ITEM, ITEMS_PER_TASTE = 25, 50, 1000
OWN_TASTE = 0.8  # the rest of a user's pairs go by popularity alone


def planted_pairs(count: int) -> tuple[Tensor, int, int]:
    """Exactly so many distinct, sorted pairs, and the numbers of users and items.

    Activity and popularity fall off as the root of the rank. Ids are shuffled, so that
    neighbours do not lie together in memory.
    """
    rng = np.random.default_rng(0)
    num_users, num_items = count // PAIRS_PER_USER, count // PAIRS_PER_ITEM
    tastes, drawn = max(1, num_items // ITEMS_PER_TASTE), count + count // 5

    def ranks(size: int) -> np.ndarray:
        return (rng.random(drawn) ** 2 * size).astype(np.int64)

    users = ranks(num_users)
    users[:num_users] = np.arange(num_users)
    own = ranks(num_items // tastes) * tastes + users % tastes
    items = np.where(rng.random(drawn) < OWN_TASTE, own, ranks(num_items))
    keys = rng.permutation(num_users)[users] * num_items + rng.permutation(num_items)[items]
    keys.sort()
    keys = keys[first_of_each(keys)]
    spare = rng.choice(len(keys), max(0, len(keys) - count), replace=False)
    return as_pairs(np.delete(keys, spare), num_items), num_users, num_items
