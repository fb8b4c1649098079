"""Tables that are not plain rows of pairs: each is read rightly, or says what to set."""

import gzip
import json
import re
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import file_dataset, read_log

# Users 31 to 38 have 4 of the items 51 to 60 each, and lack the two after those.
NUMBERS = [(31 + user, 51 + (3 * user + n) % 10) for user in range(8) for n in range(4)]
OTHERS = [(31 + user, 51 + (3 * user + n) % 10) for user in range(8) for n in (4, 5)]
PAIRS = {(str(user), str(item)) for user, item in NUMBERS}
FRAME = pd.DataFrame(NUMBERS, columns=["user", "item"])
LISTS = FRAME.groupby("user")["item"].agg(list).to_dict()


def lines(pattern, pairs=NUMBERS):
    rows = (
        pattern.format(u=u, i=i, n=n + 1, t=1_700_000_000 + n) for n, (u, i) in enumerate(pairs)
    )
    return "".join(f"{row}\n" for row in rows)


def json_lines(record):
    return "".join(json.dumps(record(user, items)) + "\n" for user, items in LISTS.items())


def pairs_of(data):
    return id_pairs(data, "all_pairs")


def said(data):
    return " ".join(data.notes)


BODY = lines("{u},{i}")
LOG = "user,item\n" + BODY
NAMED = "user,item\n" + lines("u{u},i{i}")


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(tmp_path / name, cache=False, **options)

    return read


CLEAN = {
    "digit in header": "item_id,user_id,shelf2\n" + lines("{i},{u},s{n}"),
    "year in header": "item,user,2024\n" + lines("{i},{u},{n}"),
    "null": LOG + "NULL,51\n31,\\N\n",
    "floats": "user,item\n" + lines("{u}.0,{i}.00") + ",51.0\n",
    "exponents": "user,item\n" + lines("{u:.18e},{i:.1E}"),
    "no-break spaces": "user,item\n\xa031,51\u202f\n" + BODY,
    "psql": "user|item\n" + lines("{u}|{i}") + "(32 rows)\n",
    "psql, aligned": " user | item \n------+------\n" + lines("{u:5} |{i:5}") + "(32 rows)\n\n",
    "sqlcmd": "user,item\n----,----\n" + BODY + "\n(32 rows affected)\n",
    "mysql": "+----+----+\n| user | item |\n+----+----+\n"
    + lines("| {u} | {i} |")
    + "+----+----+\n32 rows in set (0.00 sec)\n",
    "markdown": "```\n| user | item |\n|:---|---:|\n" + lines("| {u} | {i} |") + "```\n",
    "R": '"user" "item"\n' + lines('"{n}" {u} {i}'),
    "R, with text": '"user" "item" "text"\n' + lines('"{n}" {u} {i} "a, b; c"'),
    "R, with tabs": "item\tuser\tday\n" + lines("r{n}\t{i}\t{u}\tMonday"),
    "separator after rows": "user,item\n" + lines("{u},{i},"),
    "python": lines("{{'user': '{u}', 'item': {i}, 'ok': True, 'text': \"it's\", 'x': None}}"),
    "python 2": lines("{{u'user_id': u'{u}', u'item_id': u'{i}'}}"),
    "python list": repr(FRAME.to_dict("records")),
    "python lists": "".join(f"{ {'user': u, 'items': i} }\n" for u, i in LISTS.items()),
    "lists": json_lines(lambda user, items: {"user": user, "items": items, "tags": ["a"]}),
    "lists of any name": json_lines(lambda user, items: {"user": user, "history": items}),
    "objects": json_lines(
        lambda user, items: {"uid": user, "age": 3, "seen": [{"n": 1, "sku": i} for i in items]}
    ),
    "objects with an id": json_lines(
        lambda user, items: {"user": user, "items": [{"id": i} for i in items]}
    ),
    "lists of users": FRAME.groupby("item").agg(list).reset_index().to_json(orient="records"),
    "lists as columns": json.dumps(FRAME.to_dict("list")),
    "a person, not a session": "sessionId,personId,contentId\n" + lines("{n},{u},{i}"),
    # An unused column may hold anything.
    "unused separators": "user,item,tags\n" + lines("{u},{i},a|b|c|d|e|f;g;h"),
    "unused quote": "user,item,text\n" + lines('{u},{i},"Weird Al" sings'),
    "unused NUL": "user,item,text\n" + lines("{u},{i},a\0"),
    "unused bad byte": ("user,item,text\n" + lines("{u},{i},éé")).encode() + b"31,51,\xff\n",
    "unused long cell": "user,item,text\n31,51," + "x" * 3_000_000 + "\n" + lines("{u},{i},y"),
    "unused flag": "user,item,is_mobile\n31,51,0\n" + lines("{u},{i},1"),
    "unused ratings": "user,item,rating,ratings,qty\n" + lines("{u},{i},good,{n},many"),
    "unused list": lines('{{"user": {u}, "item": {i}, "products": [1], "rating": {{"a": 1}}}}'),
    "unused keys": lines('{{"user": {u}, "item": {i}, "a": 1, "A": 2, "": NaN}}'),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_it_needs_only_its_path(read, kind):
    assert pairs_of(read(CLEAN[kind])) == PAIRS


WIDE = FRAME.assign(rating=4).pivot(index="user", columns="item", values="rating")
ASK = {
    "unusual header": (
        "kunde1,artikel2,2024\n" + lines("{u},{i},{n}"),
        "'kunde1', 1: 'artikel2'.*dataset.user and dataset.item",
        {"user": "kunde1", "item": "artikel2"},
    ),
    "half a header": ("who,2024\n" + BODY, "dataset.header", {"header": True, "user": 0}),
    "NA": (LOG + "NA,51\n", r"line 34: the user 'NA'.*missing=\['NA',", {"missing": ["NA"]}),
    "None": (LOG + "31,None\n", "the item 'None'.*dataset.missing", {"missing": "None"}),
    "minus one": (LOG + "-1.0,51\n", "the user '-1.0'.*dataset.missing", {"missing": [-1]}),
    "total": (LOG + "Total,32\n", "the user 'Total'", {"missing": ["Total"]}),
    "two spellings": (LOG + "31.0,51\n", "'31.0' may be the same as '31'", {"float_ids": True}),
    "wide digits": (LOG + "\uff13\uff11,51\n", "dataset.trim", {"trim": True}),
    "clicked": (
        "user,item,clicked\n" + lines("{u},{i},1") + lines("{u},{i},0", OTHERS),
        "'clicked' has 16 rows.*rating=clicked dataset.min_rating=1 to drop.*=0 to keep",
        {"rating": "clicked", "min_rating": 1},
    ),
    "true and false": (
        "user,item,x,is_liked\n" + lines("{u},{i},,True") + lines("{u},{i},,False", OTHERS),
        "'is_liked' has 16 rows",
        {"rating": "is_liked", "min_rating": 1},
    ),
    "signed": (
        "user,item,rating\n" + lines("{u},{i},{n}") + lines("{u},{i},-1", OTHERS),
        "'rating' has 16 negative rows",
        {"min_rating": 1},
    ),
    "labels without a header": (
        lines("{u} {i} 1") + lines("{u} {i} 0", OTHERS),
        "column 2 has 16 rows",
        {"rating": 2, "min_rating": 1},
    ),
    "dates second": (
        lines("{u}\t2024-05-06T07:08:{n:02}\t{i}"),
        "times.*dataset.item",
        {"item": 2},
    ),
    "seconds second": (lines("{u},{t},{i}"), "times.*dataset.item", {"item": 2}),
    "ratings second": (lines("{u},{n}.5,{i}"), "decimals.*dataset.item", {"item": 2}),
    "events second": (2 * lines("{u},view,{i}"), "only 1 values.*dataset.item", {"item": 2}),
    "row numbers": (lines("{n},{u},{i}"), "no user occurs twice", {"user": 1, "item": 2}),
    "variants": (
        lines('{{"user_id": {u}, "asin": "{i}-{n}", "parent_asin": "{i}"}}'),
        "'asin' or 'parent_asin'.*dataset.item",
        {"item": "parent_asin"},
    ),
    "sessions": (
        "session_id,cookie_id,item\n" + lines("{n},{u},{i}"),
        "'session_id' or 'cookie_id'",
        {"user": "cookie_id"},
    ),
    "wide": (WIDE.to_csv(), "users × items.*dataset.wide=true", {"wide": True}),
    "wide, of zeros": (WIDE.fillna(0).to_csv(), "dataset.wide=true", {"wide": True}),
    "wide, unnamed": (WIDE.to_csv(index_label=""), "dataset.wide=true", {"wide": True}),
    "wide, by id": (WIDE.notna().to_csv(index_label="id"), "dataset.wide=true", {"wide": True}),
    "wide, by item": (WIDE.T.to_csv(na_rep="NA"), "dataset.wide=true", {"wide": True}),
}


@pytest.mark.parametrize("kind", ASK)
def test_it_asks_and_the_answer_helps(read, kind):
    content, message, options = ASK[kind]
    with pytest.raises(InputError, match=message):
        read(content)
    assert pairs_of(read(content, **options)) == PAIRS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("51:\n31,4,2024-01-02\n32,5,2024-01-03\n52:\n31,1,2024-01-04\n", {}, "Netflix.*\n.*awk"),
        ("Up:\nann,5\nbo,4\nIt:\nann,3\n", {}, "'Up:' above blocks"),
        ("0,1,0,1\n1,0,0,1\n", {}, "only 0 and 1.*dataset.wide"),
        ("[[1, 2], [1, 3]]", {}, "a JSON object for each row"),
        ("51:\n31,4\n32,5\n", {}, "'51:' above blocks"),
        (lines("{n},{u},M,cook"), {}, "does not look like interactions"),
        ("user,age\n" + lines("{n},{u}"), {}, "does not look like interactions"),
        ("user,item\n" + lines("{n},{t}"), {}, "no user and no item occurs twice"),
        (lines("{u}.5,{i}.25,{n}"), {}, "measurements"),
        (
            "wer,was\n" + lines("{u:c}x,y{i:c}", [(u + 70, i + 50) for u, i in NUMBERS]),
            {},
            "header",
        ),
        ("user,item\n" + lines("{u},{i},5"), {}, "line 2: .* has more"),
        ("user,item\n" + "".join(f"{n % 250},1,5\n" for n in range(300)), {}, "lack a name"),
        ("user,items\n" + lines('{u},"[{i}, 1]"'), {}, "is not one id"),
        (LOG + "1.2345678901234568e+18,51\n", {}, "too large for a float"),
        (NAMED + "nan,i51\n", {}, "the user 'nan'.*dataset.missing"),
        (NAMED + "u31,i51\0\n", {}, "line 34: a byte is not UTF-8"),
        (LOG + '31,"5', {}, "line 34: .*quote"),
        ("{'user': 1, 'item': 2}\n{'user': exit(), 'item': 2}", {}, "line 2: .*Python and not"),
        ('{"user": 1, "item": 2}\n\n{"user": 1, item}\n', {}, "line 3 is not JSON"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 1 1\n", {}, "as Matrix Market"),
        (LOG, {"wide": True}, "the user '31' has several rows"),
        ("user,age,job\n1,20,cook\n", {"wide": True}, "line 2: the cell 'cook' is no number"),
        (LOG, {"wide": True, "item": 1}, "leave out item"),
        (LOG, {"valid_path": "valid.csv"}, "needs dataset.test_path"),
        (LOG, {"test_path": "test.csv", "split": "last"}, "split has no use"),
        (LOG, {"test_path": "test.csv", "valid_path": "v.csv", "holdout": 0.3}, "holdout has no"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_it_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize("header", ["user_id2,item1", "u1,i1"])
def test_names_with_digits_above_ids_with_digits(read, header):
    text, names = header + "\n" + lines("u{u},i{i}"), header.split(",")
    assert read(text, user=names[0], item=names[1]).fingerprint == read(NAMED).fingerprint


def test_ids_like_names_are_no_header(read):
    assert read(lines("user{u},item{i}")).counts["rows_read"] == 32
    assert read("NULL,51\n" + BODY).counts["rows_incomplete"] == 1
    assert {"user", "u31"} < {*read(NAMED + "user,i51\nu31,item\n").users.ids}


def test_what_means_missing_can_be_chosen(read):
    text = NAMED + "NA,i51\nnull,i51\nNULL,i51\n\\N,i51\n"
    for missing, kept in (None, {"NA", "null"}), (["NA", None], {"\\N"}):
        data = read(text, missing=missing)
        assert {user for user in data.users.ids if user[0] != "u"} == kept
        assert data.counts["rows_incomplete"] == 4 - len(kept)
    assert read(text, missing=[]).num_users == 12


def test_the_advice_on_missing_ids_works_in_the_command(tmp_path, read, train):
    with pytest.raises(InputError) as error:
        read(LOG + "nan,51\nNA,52\nNULL,53\n\\N,54\n")
    option = re.search('"(dataset.missing=.*?)"', str(error.value))[1]
    run = train("dataset=file", f"dataset.path={tmp_path / 'log.csv'}", "model=popularity", option)
    assert (run.metrics["data/users"], run.metrics["data/rows_incomplete"]) == (8, 4)


def test_decimals_stay_where_they_could_matter(read):
    assert read(LOG + "31.0,51\n", float_ids=False).num_users == 9
    assert read("user,item\na,1.0\na,1.1\nb,2.0\n").items.ids == ["1.0", "1.1", "2.0"]
    assert read("user,item\na,1E3\na,1000\nb,2F4\n").items.ids == ["1E3", "2F4", "1000"]


def test_an_id_far_down_keeps_its_spelling(read):
    data = read("user,item\n" + BODY * 100 + "031,+51\n")
    assert pairs_of(data) == PAIRS | {("031", "+51")}


def test_a_no_break_space_is_a_space(read):
    for trim in None, False:
        assert read("user,item\na,x \nb,x\xa0\nb,y\n", trim=trim).items.ids == ["y", "x "]
    assert read("user,item\na,x y\nb,x\xa0y\n", trim=True).items.ids == ["x y"]


def test_python_objects_that_mean_nothing():
    nothing = [None, np.nan, pd.NA, pd.NaT, np.float32("nan"), Decimal("NaN"), "", "NULL"]
    users = [[u, float(u), str(u), Decimal(u)][n % 4] for n, (u, _) in enumerate(NUMBERS)]
    frame = pd.DataFrame({"user": users + nothing, "item": [*FRAME["item"], *[51] * 8]})
    for source in frame, frame.astype({"item": "category"}), frame.set_index("user"):
        data = read_log(source)
        assert (pairs_of(data), data.counts["rows_incomplete"]) == (PAIRS, 8)
    large = pd.DataFrame({"user": pd.Series([2**60 + 1, np.nan], dtype=object), "item": 1})
    assert read_log(large).users.ids == [str(2**60 + 1)]
    with pytest.raises(InputError, match=r"row 1: the item .* is not one id"):
        read_log(pd.DataFrame({"user": [1], "item": [{"a": 1}]}))


def test_a_frame_without_names_is_read_as_its_file(read):
    frame = pd.DataFrame([(*pair, 4, 1_700_000_000 + n * 7 % 32) for n, pair in enumerate(NUMBERS)])
    data = read_log(frame)
    assert data.split == "time"
    assert data.fingerprint == read(frame.to_csv(header=False, index=False)).fingerprint


def test_a_frames_unused_columns_may_hold_anything():
    odd = {"a": 1j, "b": pd.Period("2024"), "c": pd.Interval(0, 1), "d": object(), "e": [[1]] * 32}
    for name, cells in odd.items():
        assert pairs_of(read_log(FRAME.assign(**{name: cells}))) == PAIRS
    assert pairs_of(read_log(FRAME.assign(**odd))) == PAIRS


def test_lists_in_frames_and_parquet_bring_their_ratings(tmp_path):
    rated = pd.DataFrame([(*p, 5) for p in NUMBERS] + [(*p, 1) for p in OTHERS])
    frame = rated.set_axis(["user", "items", "ratings"], axis=1).groupby("user").agg(list)
    duckdb.from_df(frame.reset_index()).write_parquet(str(tmp_path / "log.parquet"))
    for source in frame, frame.map(np.array), tmp_path / "log.parquet":
        assert pairs_of(read_log(source, min_rating=2)) == PAIRS


def test_a_wide_frame_keeps_its_values():
    for frame in WIDE, WIDE.rename_axis(None), WIDE.reset_index():
        data = read_log(frame, wide=True, weight="rating", log_weights=False)
        assert (pairs_of(data), {*data.weights.tolist()}) == (PAIRS, {4})


def test_matrices_in_files(tmp_path, read):
    matrix = scipy.sparse.coo_array((np.ones(32), tuple(FRAME.T.to_numpy())))
    scipy.sparse.save_npz(tmp_path / "log.npz", matrix.tocsr())
    assert read_log(tmp_path / "log.npz").fingerprint == read_log(matrix).fingerprint
    banner = "%%MatrixMarket matrix coordinate {} general\n% made up\n38 60 32\n"
    assert pairs_of(read(banner.format("integer") + lines("{u} {i} {n}"), "log.mtx")) == PAIRS
    packed = gzip.compress((banner.format("pattern") + lines("{u} {i}")).encode())
    assert pairs_of(read(packed, "log.txt.gz")) == PAIRS
    np.savez(tmp_path / "pickled.npz", format=np.array([print], dtype=object))
    with pytest.raises(InputError, match=r"no matrix from scipy.*allow_pickle=False"):
        read_log(tmp_path / "pickled.npz")


def test_returns_are_netted_only_as_weights(read):
    returns = "31,51,-2\n31,60,0.1\n31,60,0.2\n31,60,-0.3\n32,51,-1\n39,51,0\n"
    text = "user,item,Quantity\n" + lines("{u},{i},3") + returns
    data = read(text, weight="quantity", log_weights=False)
    assert (pairs_of(data), data.counts["pairs_netted"], data.num_users) == (PAIRS, 3, 8)
    assert data.weights.tolist() == [1] + [3] * 31
    data = read(text)
    assert len(pairs_of(data)) == 35
    assert "'Quantity' has 3 negative rows" in said(data)


def test_a_pair_that_is_returned_and_bought_again_has_a_weight():
    rows = [("u", "a", -1, 0), ("u", "a", 2, 2), ("u", "a", -2, 3), ("u", "a", 5, 9)]
    rows += [("u", "b", 1, 1), ("u", "c", 1, 7), ("u", "d", 1, 8)]
    frame = pd.DataFrame(rows, columns=["user", "item", "n", "time"])
    data = read_log(frame, weight="n", split="last", log_weights=False)
    assert (data.times[0], data.weights[0], data.final_weights[0]) == (2, 2, 4)


def test_zeros_can_be_kept(read):
    assert len(pairs_of(read(ASK["clicked"][0], rating="clicked", min_rating=0))) == 48
    text = "user,item,rating\n" + lines("{u},{i},{n}") + lines("{u},{i},0", OTHERS)
    assert "'rating' has 16 rows of 0" in said(read(text))


def test_a_skipped_line_is_noted(read):
    assert "Skipped line 34, which is no row: '(32 rows)'" in said(read(CLEAN["psql"]))


def test_titles_from_the_log(read):
    frame = FRAME.assign(name=FRAME["item"].map('"No. {}",\nlive'.format))
    frame.loc[0, "name"], frame.loc[frame["item"] == 52, "name"] = "Misprint", None
    for data in read(frame.to_csv(), title="name"), read_log(frame, title="name"):
        assert data.titles[:3] == ['"No. 51",\nlive', "", '"No. 53",\nlive']


WRITERS = {
    "csv": lambda part, file: part.to_csv(file, index=False),
    "csv.gz": lambda part, file: part.to_csv(file, index=False, header=False),
    "json": lambda part, file: part.to_json(file, orient="records", lines=True),
    "snappy.parquet": lambda part, file: duckdb.from_df(part).write_parquet(str(file)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_of_parts(tmp_path, suffix):
    (folder := tmp_path / "export").mkdir()
    for number, part in enumerate([FRAME[:0], FRAME[:20], FRAME[20:]]):
        WRITERS[suffix](part, folder / f"part-0000{number}-a1-c000.{suffix}")
    (folder / "_SUCCESS").touch()
    (folder / ".part-00000.crc").write_bytes(b"\0")
    assert pairs_of(file_dataset(folder)) == pairs_of(read_log(folder / "part-*")) == PAIRS
    (folder / f"part-00002-a1-c000.{suffix}").unlink()
    assert len(pairs_of(file_dataset(folder))) == 20


def test_partitions_are_columns_and_parts_must_agree(tmp_path):
    duckdb.from_df(FRAME).write_parquet(str(tmp_path / "hive"), partition_by=["item"])
    assert pairs_of(file_dataset(tmp_path / "hive")) == PAIRS
    (tmp_path / "day1.csv").write_text(LOG)
    (tmp_path / "day2.csv").write_text("item,user\n51,31\n")
    with pytest.raises(InputError, match=r"day2\.csv starts with 'item,user'"):
        read_log(tmp_path / "day*.csv")


TESTED = {(str(user), str(item)) for user, item in OTHERS[::2]}


@pytest.mark.parametrize("suffix", ["csv", "txt"])
def test_a_folder_with_a_table_for_each_split(tmp_path, suffix):
    (tmp_path / f"train.{suffix}").write_text("user,item,rating\n" + lines("{u},{i},{n}"))
    (tmp_path / f"test.{suffix}").write_text("item;user\n" + lines("{i};{u}.0", OTHERS[::2]))
    data = file_dataset(tmp_path, holdout=0.25)
    assert (id_pairs(data, "train_and_valid"), id_pairs(data, "test")) == (PAIRS, TESTED)
    assert (data.valid.size(1), data.valid_is_supplied, data.is_own_log) == (8, False, True)
    (tmp_path / f"valid.{suffix}").write_text("user,item\n31,56\n")
    data = file_dataset(tmp_path)
    assert (id_pairs(data, "train"), id_pairs(data, "valid")) == (PAIRS, {("31", "56")})


def test_a_split_as_frames_or_files(tmp_path):
    train = pd.DataFrame([(*p, 5) for p in NUMBERS] + [(31, 60, 1)], columns=[*FRAME, "rating"])
    test = pd.DataFrame([*OTHERS[::2], (31, 51), (31, 7)], columns=FRAME.columns)
    train.to_csv(tmp_path / "a.csv")
    test.to_csv(tmp_path / "b.csv")
    options = {"min_rating": 2, "weight": "rating", "log_weights": False}
    for source, table in (train, test), (tmp_path / "a.csv", tmp_path / "b.csv"):
        data = read_log(source, test_path=table, **options)
        assert id_pairs(data, "test") == TESTED | {("31", "7")}
        assert id_pairs(data, "rejected") == {("31", "60")}
        assert {*data.weights_of(data.train).tolist()} == {5}
        assert {*data.weights_of(data.test).tolist()} == {1}
        assert "Dropped 1 test pairs that are also in train" in said(data)
    test[:1].to_csv(tmp_path / "b.csv")
    assert read_log(source, test_path=table, **options).test.size(1) == 1  # not from the cache
    assert id_pairs(read_log(train, test_path=test, min_per_item=2), "test") == TESTED
    with pytest.raises(InputError, match="no user of the test table"):
        read_log(FRAME, test_path=pd.DataFrame([(51, 31)]))


@pytest.mark.parametrize("rows", [NUMBERS, [(*pair, 4) for pair in NUMBERS]])
def test_the_numbers_that_pandas_puts_above_unnamed_columns(read, rows):
    with pytest.raises(InputError, match=r"dataset\.user"):
        read(content := pd.DataFrame(rows).to_csv(index=False))
    assert pairs_of(read(content, user=0, item=1)) == PAIRS


@pytest.mark.parametrize("row", ["Total,32", "guest,i51", "-1,i51", "NIL,i51"])
def test_a_placeholder_among_codes_is_asked_about(read, row):
    with pytest.raises(InputError, match=r"dataset\.missing"):
        read("user,item\n" + lines("u{u},i{i}") + row)


@pytest.mark.parametrize(
    ("train", "test", "options"),
    [
        (("item,user", "{i},{u}"), ("", "{i},{u}"), {}),
        (("n,user,item", "{n},{u},{i}"), ("user,item,stars", "{u},{i},5"), {"user": 1, "item": 2}),
        (
            ("user,item", "{u},{i}"),
            ("user,item,label\n31,51,0", "{u},{i},1"),
            {"rating": "label", "min_rating": 1},
        ),
    ],
)
def test_a_held_out_table_is_read_as_the_training_table(tmp_path, train, test, options):
    for name, (header, row), pairs in ("a.csv", train, NUMBERS), ("b.csv", test, OTHERS):
        (tmp_path / name).write_text(f"{header}\n{lines(row, pairs)}".lstrip())
    data = read_log(tmp_path / "a.csv", test_path=tmp_path / "b.csv", **options)
    assert id_pairs(data, "test") == {(str(user), str(item)) for user, item in OTHERS}


def test_tables_must_spell_their_ids_alike():
    padded = FRAME.assign(item=FRAME["item"].map("{:04}".format))
    with pytest.raises(InputError, match="the item '51' where the training table has '0051'"):
        read_log(padded, test_path=pd.DataFrame(OTHERS, columns=["user", "item"]))
