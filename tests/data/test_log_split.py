"""Which split a log gets by default, and the order of equal times."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import published_dataset, read_log
from torchrec_gnn.data.splits import sorted_with_order

DAYS = pd.date_range("2024-01-01", periods=100)
LOG = pd.DataFrame({"user": [f"u{n % 5}" for n in range(100)], "item": range(100), "date": DAYS})
PERIODS = "training from 2024-01-01, hold-out from 2024-03-13, test from 2024-03-21 to 2024-04-09"


def items_of(data, part):
    return sorted(int(item) for _, item in id_pairs(data, part))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "spelling",
    [DAYS, DAYS.strftime("%d.%m.%Y"), *(DAYS.as_unit(unit).asi8 for unit in ("s", "ms"))],
)
def test_a_log_with_times_is_split_by_time(tmp_path, spelling, header):
    LOG.assign(date=spelling)[::-1].to_csv(tmp_path / "log.csv", index=False, header=header)
    data = read_log(tmp_path / "log.csv", item=1)  # or it would be refused, as none occurs twice
    assert (data.split, items_of(data, "test")) == ("time", [*range(80, 100)])
    assert data.notes[-1] == f"Split by time: {PERIODS}."


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"date": DAYS[0]}, "three different times, and there are 1"),
        ({"user": np.arange(100) // 4}, "0 users of the training period would return"),
        ({"date": "unknown"}, "holds no times"),
        ({"date": None}, "holds no times"),
    ],
)
def test_times_that_leave_nothing_to_test_on_give_a_random_split(change, why):
    data = read_log(log := LOG.assign(**change))
    assert why in data.notes[-1]
    assert (data.split, data.fingerprint) == ("random", read_log(log, split="random").fingerprint)


def test_times_that_cannot_be_read_are_no_reason_for_a_random_split():
    log = LOG.assign(date=DAYS.strftime("%Y-%m-%d").where(DAYS[7] != DAYS, "soon"))
    with pytest.raises(InputError, match=r"row 8.*'soon'.*dataset\.split=random"):
        read_log(log)
    assert read_log(log, split="random").split == "random"


@pytest.mark.parametrize("log", [LOG.assign(date=DAYS[0]), LOG.drop(columns="date")])
def test_equal_times_can_follow_the_rows(log):
    last, by_time = (read_log(log[::-1], split=split, ties="order") for split in ("last", "time"))
    assert (items_of(last, "test"), items_of(last, "valid")) == ([0, 1, 2, 3, 4], [5, 6, 7, 8, 9])
    assert items_of(by_time, "test") == [*range(20)]


def test_the_order_of_rows_settles_only_equal_times():
    log = pd.DataFrame({"user": "a", "item": [1, 2, 3, 4, 2], "time": [7, 9, 9, 8, 9]})
    data = read_log(log, split="last", ties="order")
    assert (items_of(data, "valid"), items_of(data, "test")) == ([2], [3])


@pytest.mark.parametrize("options", [{"ties": "order"}, {"day_first": True}, {"split": "last"}])
def test_an_option_for_times_needs_times(options):
    with pytest.raises(InputError, match=r"dataset\.time"):
        read_log(LOG.drop(columns="date"), **options)


def test_only_the_last_fit_knows_of_later_repeats():
    log = pd.concat([LOG, LOG[:1].assign(date=DAYS[-1])])
    data = read_log(log, count_repeats=True, log_weights=False)
    assert [data.weights_of(pairs)[0] for pairs in (data.train, data.all_pairs)] == [1, 2]


@given(st.lists(st.integers(0, 5) | st.just(2**62)))
def test_sorting_keys_keeps_the_order_of_equal_ones(keys):
    ordered, order = sorted_with_order(np.array(keys, dtype=np.int64))
    assert [*zip(ordered, order, strict=True)] == sorted((key, n) for n, key in enumerate(keys))


def test_a_benchmark_keeps_its_split_unless_asked(data_root):
    usual, timed = (published_dataset("ml100k", data_root, split=s) for s in ("auto", "time"))
    assert (usual.split, usual.is_own_log, timed.num_features) == ("random", False, 27)
    assert timed.fingerprint == read_log(data_root / "ml-100k/u.data").fingerprint


@pytest.mark.parametrize(("name", "why"), [("lastfm", "no times"), ("gowalla", "split files")])
def test_a_benchmark_without_times_is_not_split_by_them(tmp_path, name, why):
    with pytest.raises(InputError, match=why):
        published_dataset(name, tmp_path, url="http://127.0.0.1:9", split="time")


SECONDS = DAYS.as_unit("s").asi8
PAIRS = LOG.drop(columns="date")


@pytest.mark.parametrize(
    "more",
    [
        *({name: DAYS} for name in ("transaction_date", "t_dat", "Datum", "watched_at")),
        {"event_ts": SECONDS * 1000},
        {"when": DAYS.strftime("%b %d, %Y")},
        {"time": range(100, 0, -1), "created_at": DAYS},
        {"timestamp": SECONDS + 60, "date": DAYS.strftime("%Y-%m-%d")},
        {"Date": DAYS, "Time": "12:00"},
        {"ordered": DAYS, "ship_date": DAYS[::-1], "session": SECONDS[::-1]},
    ],
)
def test_times_are_found_by_what_they_are(tmp_path, more):
    (frame := PAIRS.assign(**more)).to_csv(tmp_path / "log.csv", index=False)
    duckdb.from_df(frame).write_parquet(str(tmp_path / "log.parquet"))
    for source in frame, tmp_path / "log.csv", tmp_path / "log.parquet":
        assert items_of(read_log(source), "test") == [*range(80, 100)]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"date": DAYS.strftime("%m%d%Y")}, "time_format"),
        ({"date": DAYS.strftime("%m.%Y")}, "time_format"),
        ({"time": [*SECONDS[:50] * 1000, *SECONDS[50:]]}, "another unit"),
        ({"viewed_at": DAYS, "paid_at": DAYS[::-1]}, "could be 'viewed_at' or 'paid_at'"),
        ({"created": DAYS[np.arange(100) % 5]}, "one time for each user"),
    ],
)
def test_times_that_could_mislead_are_refused(tmp_path, more, message):
    PAIRS.assign(**more).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / "log.csv")


@pytest.mark.parametrize("spelling", ["%B %d, %Y %I:%M %p", "%Y-%m-%d %I:%M:%S %p"])
@pytest.mark.parametrize("half", [str.upper, str.lower])
def test_the_afternoon_follows_the_morning(spelling, half):
    hours = pd.date_range("2024-01-15", periods=100, freq="h")
    cells = [text[:-2] + half(text[-2:]) for text in hours.strftime(spelling)]
    assert sorted(read_log(LOG.assign(date=cells)).times.tolist()) == [*hours.as_unit("s").asi8]


@pytest.mark.parametrize("nothing", [None, "NULL", "0000-00-00"])
def test_a_few_rows_without_a_time_are_trained_on(nothing):
    data = read_log(LOG.assign(date=[*DAYS.strftime("%Y-%m-%d")[:-1], nothing]))
    assert (99 in items_of(data, "train"), items_of(data, "test")) == (True, [*range(79, 99)])
    assert "1 rows have no time" in " ".join(data.notes)


def test_a_log_that_is_nearly_all_of_one_day_is_split_at_random():
    data = read_log(LOG.assign(date=DAYS[np.arange(100).clip(max=10)]))
    assert (data.split, "times are equal" in data.notes[-1]) == ("random", True)


def test_parts_follow_each_other_by_number(tmp_path):
    for number in range(20):
        PAIRS[5 * number :][:5].to_csv(tmp_path / f"log_{number}.csv", index=False)
    assert items_of(read_log(tmp_path, split="time", ties="order"), "test") == [*range(80, 100)]


@pytest.mark.parametrize(
    "spelling",
    ["%Y%m%dT%H%M%SZ", "%F %T,000", "%F %T +0000 UTC", "%d/%b/%Y:%T +0000", "%a %b %d %T +0000 %Y"],
)
def test_times_as_programs_export_them(spelling):
    assert sorted(read_log(LOG.assign(date=DAYS.strftime(spelling))).times.tolist()) == [*SECONDS]
