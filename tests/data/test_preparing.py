"""Thresholds, weights, filters, splits, item tables and the cache."""

import math
from collections import Counter

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import cache, log, published_dataset, read_log, read_splits, split_files
from torchrec_gnn.data.protocol import plan

PARTS = "train", "valid", "test"
ROWS = st.lists(
    st.tuples(
        st.sampled_from("abcdef"),
        st.sampled_from("mnopqrstuv"),
        st.integers(1, 5),
        st.integers(0, 25),
    ),
    min_size=25,
    max_size=70,
).map(lambda rows: [*rows, ("a", "x", 5, 1), ("a", "y", 5, 9), ("a", "z", 5, 20)])


def read(rows, **options):
    return read_log(pd.DataFrame(rows, columns=["user", "item", "rating", "time"]), **options)


def first_times(rows):
    return {(user, item): time for user, item, _, time in sorted(rows, key=lambda row: -row[3])}


def weights_of(data):
    pairs = [(data.users.ids[u], data.items.ids[i]) for u, i in data.all_pairs.T.tolist()]
    return dict(zip(pairs, data.weights.tolist(), strict=True))


@given(rows=ROWS, split=st.sampled_from(["random", "last", "time"]), random=st.randoms())
def test_a_split_parts_the_pairs_whatever_the_row_order(rows, split, random):
    data, other = (
        read(r, split=split, weight="rating") for r in (rows, random.sample(rows, len(rows)))
    )
    assert (data.fingerprint, data.weights_fingerprint) == (
        other.fingerprint,
        other.weights_fingerprint,
    )
    parts = [id_pairs(data, part) for part in PARTS]
    assert sorted(pair for part in parts for pair in part) == sorted(first_times(rows))
    to_items, to_users = (store.edge_index for store in data.graph().edge_stores)
    assert torch.equal(to_items, data.train)
    assert torch.equal(to_users.flip(0), data.train)


@given(rows=ROWS)
def test_leave_last_out(rows):
    data, times = read(rows, split="last"), first_times(rows)
    for user, count in Counter(user for user, _ in times).items():
        own = [[times[pair] for pair in id_pairs(data, part) if pair[0] == user] for part in PARTS]
        assert [len(own[1]), len(own[2])] == [count > 2, count > 1]
        assert sorted(own[0]) + own[1] + own[2] == sorted(own[0] + own[1] + own[2])


@given(rows=ROWS)
def test_a_split_by_time_learns_nothing_of_the_future(rows):
    options = {"split": "time", "count_repeats": True, "log_weights": False}
    data, times = read(rows, **options), first_times(rows)
    train, valid, test = ([times[pair] for pair in id_pairs(data, part)] for part in PARTS)
    assert max(train) < min(valid) <= max(valid) < min(test)
    early = Counter((user, item) for user, item, _, time in rows if time < min(valid))
    assert {pair: weights_of(data)[pair] for pair in id_pairs(data, "train")} == early


def test_a_split_by_time_has_its_shares_and_leaves_cold_users_out():
    rows = [("late" if n > 94 else f"u{n % 5}", f"i{n}", 1, n) for n in range(100)]
    data = read(rows, split="time")
    assert [getattr(data, part).size(1) for part in PARTS] == [72, 8, 20]
    assert plan(data, "validation").test.size(1) == 15


@given(rows=ROWS, least=st.tuples(st.integers(1, 3), st.integers(1, 3)))
def test_threshold_then_k_core(rows, least):
    pairs = {(user, item) for user, item, rating, _ in rows if rating >= 2}
    low = {(user, item) for user, item, *_ in rows} - pairs
    for _ in rows:
        degrees = [Counter(pair[side] for pair in pairs) for side in (0, 1)]
        pairs = {p for p in pairs if all(degrees[s][p[s]] >= least[s] for s in (0, 1))}
    options = {
        "min_rating": 2,
        "min_per_user": least[0],
        "min_per_item": least[1],
        "split": "random",
    }
    if not pairs:
        with pytest.raises(InputError, match="no pair"):
            read(rows, **options)
        return
    data = read(rows, **options)
    assert data.fingerprint == read([(*pair, 1, 1) for pair in pairs]).fingerprint
    kept = {(user, item) for user, item in low if user in data.users.ids and item in data.items.ids}
    assert id_pairs(data, "rejected") == kept
    dropped = ("rows_below_rating", "rows_merged", "pairs_filtered")
    assert data.counts["rows_read"] - sum(data.counts[key] for key in dropped) == len(pairs)


def test_weights_add_up_over_repeats():
    rows = [("a", "x", 2, 0), ("a", "y", 1, 0), ("a", "x", 5, 0)]
    assert weights_of(read(rows, weight=2, log_weights=False)) == {("a", "x"): 7, ("a", "y"): 1}
    counted = read(rows, count_repeats=True, test=0, holdout=0)
    assert counted.graph().edge_stores[0].edge_weight.tolist() == pytest.approx(
        [math.log(3), math.log(2)]
    )
    assert read(rows).weights is None


LOG = [("u", item, 1, 0) for item in "abcd"]
FILMS = """Films

Name;Genres;Year;Film ID
Up;Comedy|Kids;2010;a
It;comedy;2000;b
;Kids;;c
No;x;1;z
Not;y;2;z
"""


def test_an_item_table_gives_titles_and_features(tmp_path):
    (table := tmp_path / "films.csv").write_text(FILMS)
    data = read(LOG, item_table=table, features=["genres", "year"])
    assert data.titles == ["Up", "It", "", ""]
    assert data.feature_names == ["'Genres': comedy", "'Genres': kids", "'Year'"]
    rare = math.log(4 / 2)
    expected = [[rare, rare, 1], [rare, 0, -1], [0, rare, 0], [0, 0, 0]]
    torch.testing.assert_close(data.item_features.to_dense(), torch.tensor(expected))
    assert "lists 3 of the 4 items" in data.notes[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FILMS + "Down;x;1;a\n", {}, "line 4: the item 'a' has several rows"),
        ("id,title,artist_id\na,b,c\n", {}, "could be 'id' or 'artist_id'"),
        (FILMS, {"item_id": "name"}, "no item of the log, such as 'a', is in 'Name'"),
        (FILMS, {"features": ["plot"]}, "no column 'plot'"),
        (FILMS, {"features": ["name"]}, "'Name' is of no use"),
    ],
)
def test_a_bad_item_table_is_named(tmp_path, text, options, message):
    (table := tmp_path / "films.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(LOG, item_table=table, **options)


def test_named_logs_have_their_titles(data_root):
    lastfm, films = (published_dataset(name, data_root) for name in ("lastfm", "ml_latest_small"))
    assert lastfm.titles[lastfm.items.ids.index("1686")] == '"Weird Al" Yankovic'
    assert (films.titles[0], films.all_pairs.size(1)) == ("Toy Story (1995)", 100_836)
    own = read_log(
        data_root / "ml-100k/u.data", item_table=data_root / "ml-100k/u.item", split="random"
    )
    named = published_dataset("ml100k", data_root)
    assert (own.fingerprint, own.titles) == (named.fingerprint, named.titles)


def test_split_files_are_parsed_once_and_say_the_same(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    (tmp_path / "train.txt").write_text("a x y x\n")
    (tmp_path / "test.txt").write_text("a z\n")
    first = read_splits(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(split_files, "read_pairs")
        assert read_splits(tmp_path).fingerprint == first.fingerprint
    assert caplog.text.count("Dropped 1 train pairs") == 2
    (tmp_path / "valid.txt").write_text("a w\n")
    assert read_splits(tmp_path).num_items == 4


def test_a_file_is_parsed_once_per_content_and_options(tmp_path, monkeypatch, isolated_cache):
    parses, parse = [], log.read_rows
    monkeypatch.setattr(log, "read_rows", lambda *given: parses.append(1) or parse(*given))
    file, table = tmp_path / "log.csv", tmp_path / "films.csv"
    file.write_text("user,item\nu,a\nu,b\nu,c\n")
    table.write_text(FILMS)
    options = {"item_table": table, "features": "genres", "count_repeats": True}
    first, second = read_log(file, **options), read_log(file, **options)
    assert len(parses) == 1
    for name in "fingerprint", "features_fingerprint", "weights_fingerprint", "titles", "notes":
        assert getattr(first, name) == getattr(second, name)
    table.write_text(FILMS.replace("Up", "On"))
    assert read_log(file, **options).titles[0] == "On"
    file.write_text("user,item\nu,a\nu,b\nu,d\n")
    assert "d" in read_log(file).items.ids
    read_log(file, seed=1)
    assert len(parses) == 4
    for entry in isolated_cache.glob("*.pt"):
        entry.write_bytes(b"damaged")
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 0)
    assert "d" in read_log(file).items.ids
    assert len(list(isolated_cache.glob("*.pt"))) == 1
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # no folder can be made there
    assert "d" in read_log(file).items.ids
