"""A generated data set with planted tastes, for trying things without a download."""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.options import Fraction, Seed, checked

GENRES = "blues choral disco folk funk house jazz metal opera punk reggae soul".split()
MOODS = "amber broken electric golden hollow midnight quiet restless velvet wild".split()
PLACES = "avenue garden harbour mirror river".split()
NAMES = "ada bela chen dara emil eve goran hana ivo jo kofi lena max nia omar pia ravi sana".split()

NUM_USERS = 1000
ALBUMS_PER_USER = (10, 40)
FAVOURITE_BOOSTS = (40.0, 15.0)


@checked
def demo_dataset(holdout: Fraction = 0.1, seed: Seed = 0) -> Dataset:
    """1,000 generated listeners, each with two favourite genres, and 600 albums in 12 genres.

    Args:
        holdout: The share of each user's training pairs to validate on.
        seed: Generates the data and chooses its splits.
    """
    rng = np.random.default_rng([seed, 1])  # not the stream that splits
    users = [f"{name}_{n:02}" for n, name in islice(product(range(100), NAMES), NUM_USERS)]
    items = [f"{genre}/{mood}-{place}" for genre, mood, place in product(GENRES, MOODS, PLACES)]

    taste = np.ones((NUM_USERS, len(GENRES)))
    favourites = rng.random(taste.shape).argsort(axis=1)[:, : len(FAVOURITE_BOOSTS)]
    np.put_along_axis(taste, favourites, np.array([FAVOURITE_BOOSTS]), axis=1)
    fame = rng.lognormal(sigma=0.8, size=len(items))
    appeal = taste.repeat(len(items) // len(GENRES), axis=1) * fame
    # The first arrivals of a race at these rates are a weighted sample without replacement.
    arrival = (rng.exponential(size=appeal.shape) / appeal).argsort(axis=1).argsort(axis=1)
    heard = arrival < rng.integers(*ALBUMS_PER_USER, size=(NUM_USERS, 1))

    listeners, albums = heard.nonzero()
    pairs = [users[user] for user in listeners], [items[item] for item in albums]
    dataset = Dataset.from_log("demo (generated)", pairs, holdout=holdout, seed=seed)
    return replace(dataset, is_own_log=False)
