"""From a log's rows to a data set: threshold, merge, filter, then split."""

import numpy as np

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.log_rows import Rows
from torchrec_gnn.data.log_settings import LogSettings
from torchrec_gnn.data.log_split import split
from torchrec_gnn.data.splits import as_pairs, first_of_each, sorted_with_order
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import Pattern

ROUNDING = 1e-9  # 0.1 + 0.2 - 0.3 is not quite zero


def prepare(name: str, rows: Rows, settings: LogSettings) -> Dataset:
    """Uses up `rows.columns`, so that a large log is not held twice."""
    columns, rows.columns = rows.columns, {}
    shape = len(rows.users), len(rows.items)
    keys = columns.pop("key")
    if settings.count_repeats:
        columns["weight"] = np.ones(len(keys))
    disliked = keys[:0]
    if (liked := columns.pop("liked", None)) is not None:
        keys, disliked = keys[liked], keys[~liked]
        columns = {role: values[liked] for role, values in columns.items()}

    # Repeats are merged before the split, so that no pair can land on both sides of it.
    if columns:
        keys, order = sorted_with_order(keys)
        columns = {role: values[order] for role, values in columns.items()}
    else:
        keys.sort()
    is_first = first_of_each(keys)
    merged, netted = len(keys) - int(np.count_nonzero(is_first)), 0
    if "weight" in columns and columns["weight"].min(initial=1) <= 0:
        is_kept = _net(columns, is_first)
        netted = int(np.count_nonzero(is_first & ~is_kept))
        keys, is_first = keys[is_kept], is_first[is_kept]
        columns = {role: values[is_kept] for role, values in columns.items()}
    least, pairs = (settings.min_per_user, settings.min_per_item), keys[is_first]
    counts = rows.counts | {
        "rows_below_rating": len(disliked),
        "rows_merged": merged,
        "pairs_netted": netted,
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
    dropped = "rows_incomplete", "rows_below_rating", "pairs_netted", "pairs_filtered"
    if any(counts[key] for key in dropped):
        # Before the split, which must not depend on rows that were dropped.
        users, items, pairs, disliked = _without_unused_ids(rows, pairs, disliked)
    fields, on_split = split(pairs, (len(users), len(items)), is_first, columns, settings)
    return Dataset(
        name,
        users,
        items,
        **fields,
        valid_is_supplied=False,
        rejected=as_pairs(disliked, len(items)),
        titles=None if rows.titles is None else [rows.titles.get(id_, "") for id_ in items.ids],
        is_own_log=True,
        notes=notes + on_split,
        counts=counts,
    )


def _net(columns: dict[str, np.ndarray], is_first: np.ndarray) -> np.ndarray:
    """Marks the rows of the pairs whose weights add up to more than zero.

    A return cannot come before its pair's first purchase, so it is moved up to that in `columns`.
    """
    weights, starts, pair = columns["weight"], np.flatnonzero(is_first), is_first.cumsum() - 1
    for clock in columns.keys() & {"time", "row"}:
        bought = np.where(weights > 0, columns[clock], columns[clock].max())
        columns[clock] = np.maximum(columns[clock], np.minimum.reduceat(bought, starts)[pair])
    totals, sizes = (np.add.reduceat(some, starts) for some in (weights, np.abs(weights)))
    return (totals > ROUNDING * sizes)[pair]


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


def _notes(counts: dict[str, int], settings: LogSettings) -> list[str]:
    sentences = {
        "rows_below_rating": f"Dropped {{:,}} rows not rated {settings.min_rating} or more.",
        "rows_merged": "Merged {:,} rows that repeat a pair.",
        "pairs_netted": "Dropped {:,} pairs whose weights add up to zero or less.",
        "pairs_filtered": f"Dropped {{:,}} pairs to leave {settings.min_per_user} or more per user "
        f"and {settings.min_per_item} or more per item.",
    }
    return [sentence.format(counts[key]) for key, sentence in sentences.items() if counts[key]]
