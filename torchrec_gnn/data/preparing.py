"""From a log's rows to a data set: threshold, merge, filter, then split."""

import numpy as np
import torch

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.log_rows import Rows
from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.splits import (
    TEST,
    TRAIN,
    VALID,
    as_pairs,
    first_of_each,
    split_at_random,
    split_by_time,
    split_off_last,
)
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import Pattern


def prepare(name: str, rows: Rows, settings: LogSettings) -> Dataset:
    columns, shape = dict(rows.columns), (len(rows.users), len(rows.items))
    keys = columns.pop("key")
    if settings.count_repeats:
        columns["weight"] = np.ones(len(keys))
    disliked = keys[:0]
    if (liked := columns.pop("liked", None)) is not None:
        keys, disliked = keys[liked], keys[~liked]
        columns = {role: values[liked] for role, values in columns.items()}

    # Repeats are merged before the split, so that no pair can land on both sides of it.
    if columns:
        order = np.argsort(keys)
        keys, columns = keys[order], {role: values[order] for role, values in columns.items()}
    else:
        keys.sort()
    is_first = first_of_each(keys)
    least, pairs = (settings.min_per_user, settings.min_per_item), keys[is_first]
    counts = rows.counts | {
        "rows_below_rating": len(disliked),
        "rows_merged": len(keys) - len(pairs),
    }
    disliked = np.setdiff1d(disliked, pairs) if len(disliked) else disliked
    kept = k_core(pairs, shape, least)
    counts["pairs_filtered"] = len(kept) - int(np.count_nonzero(kept))
    notes = rows.notes + _notes(counts, settings)
    if not kept.any():
        raise InputError(f"no pair of {name} is left. {' '.join(notes)}")
    if counts["pairs_filtered"]:
        of_row = kept[is_first.cumsum() - 1]
        columns = {role: values[of_row] for role, values in columns.items()}
        pairs, is_first = pairs[kept], is_first[of_row]

    users, items = rows.users, rows.items
    if any(counts[key] for key in ("rows_incomplete", "rows_below_rating", "pairs_filtered")):
        # Before the split, which must not depend on rows that were dropped.
        users, items, pairs, disliked = _without_unused_ids(rows, pairs, disliked)
    degree = np.diff(np.searchsorted(pairs, np.arange(len(users) + 1) * len(items)))
    part, weights = _split(degree, is_first, columns, settings)
    train, valid, test = (
        as_pairs(pairs, len(items), part == which) for which in (TRAIN, VALID, TEST)
    )
    if settings.split == "time":
        cold = [len(ids) - len(train[side].unique()) for side, ids in enumerate((users, items))]
        notes.append(
            f"{cold[0]:,} users and {cold[1]:,} items first appear after the training period. "
            "Those users are left out of the metrics."
        )
    return Dataset(
        name,
        users,
        items,
        train,
        valid,
        test,
        valid_is_supplied=False,
        weights=weights,
        rejected=as_pairs(disliked, len(items)),
        is_split_at_random=settings.split == "random",
        tests_cold_users=settings.split != "time",
        notes=notes,
        counts=counts,
    )


def k_core(keys: np.ndarray, shape: tuple[int, int], least: tuple[int, int]) -> np.ndarray:
    """Which pairs are left once no user or item has too few. Each is visited at most twice."""
    if least == (1, 1):
        return np.ones(len(keys), dtype=bool)
    users, items = as_pairs(keys, shape[1])
    pattern = Pattern(users, items, shape)
    sides = pattern, pattern.transposed
    degree = [side.row_lengths.clone() for side in sides]
    alive = [degree[side] >= least[side] for side in (0, 1)]
    leaving = [(side, (~alive[side]).nonzero().squeeze(1)) for side in (0, 1)]
    while leaving:
        side, nodes = leaving.pop()
        other, entries = 1 - side, sides[side].entries_of(nodes)[1]
        touched, lost = sides[side].compressed.indices[entries].long().unique(return_counts=True)
        degree[other][touched] -= lost
        if len(nodes := touched[alive[other][touched] & (degree[other][touched] < least[other])]):
            alive[other][nodes] = False
            leaving.append((other, nodes))
    return (alive[0][pattern.row] & alive[1][pattern.col]).numpy()


def _without_unused_ids(
    rows: Rows, keys: np.ndarray, others: np.ndarray
) -> tuple[Vocabulary, Vocabulary, np.ndarray, np.ndarray]:
    """The ids in `keys`, and both sets of keys renumbered. Others with an unused id are dropped."""
    pairs, other_pairs = (as_pairs(some, len(rows.items)).numpy() for some in (keys, others))
    vocabularies = []
    for side, old in enumerate((rows.users, rows.items)):
        is_used = np.bincount(pairs[side], minlength=len(old)) > 0
        position = is_used.cumsum() - 1
        other_pairs = other_pairs[:, is_used[other_pairs[side]]]
        pairs[side], other_pairs[side] = position[pairs[side]], position[other_pairs[side]]
        vocabularies.append(Vocabulary([old.ids[n] for n in np.flatnonzero(is_used)]))
    users, items = vocabularies
    keys, others = (user * len(items) + item for user, item in (pairs, other_pairs))
    return users, items, keys, others


def _split(
    degree: np.ndarray, is_first: np.ndarray, columns: dict[str, np.ndarray], settings: LogSettings
) -> tuple[np.ndarray, torch.Tensor | None]:
    """Each pair's part and weight. `columns` and `is_first` have an entry per row."""
    rng, weights = np.random.default_rng(settings.seed), columns.get("weight")
    if settings.split == "random":
        part = split_at_random(degree, settings.test, settings.holdout, rng)
    else:
        first_seen = np.minimum.reduceat(columns["time"], np.flatnonzero(is_first))
        if settings.split == "last":
            part, ends = split_off_last(degree, first_seen, rng)
        else:
            part, ends = split_by_time(first_seen, settings.test, settings.holdout)
        if weights is not None:  # a repeat in a later period would tell of the future
            pair, time = is_first.cumsum() - 1, columns["time"]
            weights = weights * ((time < ends[pair]) | (time == first_seen[pair]))
    if weights is None:
        return part, None
    totals = np.add.reduceat(weights, np.flatnonzero(is_first))
    return part, torch.from_numpy(np.log1p(totals) if settings.log_weights else totals).float()


def _notes(counts: dict[str, int], settings: LogSettings) -> list[str]:
    sentences = {
        "rows_below_rating": f"Dropped {{:,}} rows not rated {settings.min_rating} or more.",
        "rows_merged": "Merged {:,} rows that repeat a pair.",
        "pairs_filtered": f"Dropped {{:,}} pairs to leave {settings.min_per_user} or more per user "
        f"and {settings.min_per_item} or more per item.",
    }
    return [sentence.format(counts[key]) for key, sentence in sentences.items() if counts[key]]
