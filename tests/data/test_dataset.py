import random
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import Dataset, demo_dataset

ids = st.sampled_from(["0", "00", "1", "10", "a", "A", "é", "a b"])
logs = st.lists(st.tuples(ids, ids), min_size=1, max_size=60)


def build(train, test, **options):
    columns = [([u for u, _ in pairs], [i for _, i in pairs]) for pairs in (train, test)]
    return Dataset.from_ids("log", *columns, **options)


@given(logs, logs, st.sampled_from([0.1, 0.5, 0.9]))
def test_splits_are_disjoint_whole_and_blind_to_row_order(train, test, holdout):
    dataset = build(train, test, holdout=holdout)
    kept, held = id_pairs(dataset, "train"), id_pairs(dataset, "valid")
    assert kept | held == set(train)
    assert not kept & held
    assert id_pairs(dataset, "test") == set(test) - set(train)
    assert {user for user, _ in kept} == {user for user, _ in train}
    shuffled = [random.Random(0).sample(pairs * 2, len(pairs) * 2) for pairs in (train, test)]
    assert build(*shuffled, holdout=holdout).fingerprint == dataset.fingerprint


@given(logs, logs, logs)
def test_the_hold_out_does_not_depend_on_the_test_pairs(train, test, other_test):
    assert id_pairs(build(train, test), "valid") == id_pairs(build(train, other_test), "valid")


def test_each_user_gives_their_share():
    train = [(f"u{user}", f"i{item}") for user in range(50) for item in range(20)]
    datasets = [build(train, [("u0", "new")], seed=seed) for seed in (0, 1)]
    assert set(Counter(user for user, _ in id_pairs(datasets[0], "valid")).values()) == {2}
    assert datasets[0].fingerprint != datasets[1].fingerprint


def test_the_fingerprint_sees_ids_and_splits():
    pairs = [("a", "x"), ("a", "y"), ("a", "z")]
    variants = [(pairs[:2], pairs[2:]), (pairs[:1], pairs[1:]), (pairs[:2], [("a", "zz")])]
    assert len({build(*variant, holdout=0).fingerprint for variant in variants}) == 3


def test_the_demo_is_seeded_labelled_and_has_tastes():
    demo = demo_dataset()
    assert "generated" in demo.name
    assert demo.fingerprint == demo_dataset().fingerprint != demo_dataset(seed=1).fingerprint
    genres = Counter((user, item.split("/")[0]) for user, item in id_pairs(demo, "train"))
    in_favourite = sum({user: count for (user, _), count in genres.most_common()[::-1]}.values())
    assert in_favourite > 0.4 * demo.train.size(1)  # a twelfth by chance


def test_ids_may_be_arrays_or_whole_numbers():
    dataset = Dataset.from_ids("log", (np.array(["a", "a"]), torch.tensor([7, 8])), (["a"], [9]))
    assert dataset.items.ids == ["7", "8", "9"]
    assert dataset.with_features(np.arange(7, 10), np.eye(3)).num_features == 3
    assert type(dataset.users.ids[0]) is str  # NumPy's own strings could not be loaded from a run


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        ((["a"], ["x", "y"]), {}, "same length"),
        ((["a"], [float("nan")]), {}, "type float"),
        ((["a"], ["x"]), {"holdout": 10}, "holdout=10"),
    ],
)
def test_bad_ids_and_shares_are_refused(train, options, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_ids("log", train, (["a"], ["z"]), **options)


@pytest.mark.parametrize(
    "form", [np.array, torch.tensor, csr_matrix, lambda rows: torch.tensor(rows).to_sparse_csr()]
)
def test_features_follow_their_ids(form):
    dataset = build([("u", "a"), ("u", "b")], [])
    features = dataset.with_features(["b", "unused", "a"], form([[1, 0], [5, 5], [0, 2]]))
    assert features.graph()["item"].x.to_dense().tolist() == [[0, 2], [1, 0]]
    with pytest.raises(InputError, match="no features, such as 'a'"):
        dataset.with_features(["b"], form([[1, 0]]))
    with pytest.raises(InputError, match="NaN"):
        dataset.with_features(["a", "b"], form([[1.0], [float("nan")]]))
