"""One log, saved in every way that people save it, is one data set."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import hetero, id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import Dataset, read_log
from torchrec_gnn.data.tables import files

ODD_IDS = ["007", "7", "1e5", "NA", "null", "=1+1", "-3", "a,b", "a;b", 'say "hi"', "it's", "#1"]
ODD_IDS += ["Zoë", "€5", "a b", "2024-01-02", "'); DROP TABLE rows; --", "a|b", "x\\y"]
CLEAN = [(f"{user}", f"{10 + (user * 3 + n) % 11}") for user in range(1, 7) for n in range(5)]


def expected(pairs):
    return Dataset.from_log("", list(zip(*pairs, strict=True))).fingerprint


def as_csv(rows, separator=",", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **style).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(tmp_path / name, **{"cache": False} | options)

    return read


@st.composite
def logs(draw, ids):
    pairs = draw(st.lists(st.tuples(ids, ids), min_size=8, max_size=40))
    return draw(st.permutations(pairs + pairs[:2]))


NUMBERS, ANY_IDS = st.integers(0, 30).map(str), st.sampled_from(ODD_IDS)


@settings(max_examples=150)
@given(
    pairs=logs(NUMBERS) | logs(ANY_IDS),
    separator=st.sampled_from(",;\t|"),
    header=st.sampled_from([("user", "item"), ("User ID", "PRODUCT_ID"), ("userId", "ISBN")]),
    title=st.sampled_from(
        ["", "Export\n\n", "Sales, March 2024\nby me\n", "Report{0}{0}\n{0}{0}\n"]
    ),
    blank=st.sampled_from(["", "\n", "{0}{0}\n", "  \n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    swap=st.booleans(),
)
def test_any_delimited_file(
    read, pairs, separator, header, title, blank, ending, encoding, quoting, swap
):
    rows = [(*header, "rating")] + [(*pair, "3,5") for pair in pairs]
    rows = [row[::-1] for row in rows] if swap else rows
    parts = (
        as_csv(p, separator, quoting=quoting, lineterminator="\n") for p in (rows[:4], rows[4:])
    )
    blank = blank.format(separator)
    text = title.format(separator) + blank.join(parts) + blank
    data = read(text.replace("\n", ending).encode(encoding))
    assert data.fingerprint == expected(pairs)
    assert data.counts["rows_read"] == len(pairs)
    assert data.counts["rows_merged"] == len(pairs) - len(set(pairs))


@given(
    pairs=logs(NUMBERS),
    separator=st.sampled_from([",", ";", "\t", "|", "::", " ", ", "]),
    title=st.sampled_from(["", "Ratings\n", "The ratings that I exported\n\n"]),
    rest=st.sampled_from([(), ("5",), ("4.5", "881250949")]),
)
def test_without_a_header(read, pairs, separator, title, rest):
    text = title + "".join(separator.join((*pair, *rest)) + "\n" for pair in pairs)
    assert read(text).fingerprint == expected(pairs)


def save_xlsx(rows, path):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(path)


@settings(max_examples=8)
@given(pairs=logs(ANY_IDS))
def test_every_format_keeps_the_ids(tmp_path, pairs):
    frame = pd.DataFrame(pairs, columns=["user_id", "item_id"])
    text = frame.to_csv(index=False).encode()
    for suffix, pack in ("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress):
        (tmp_path / f"log.csv.{suffix}").write_bytes(pack(text))
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("export/log.csv", text)
    lines = "".join(json.dumps({"User": user, "Item": item}) + "\n\n" for user, item in pairs)
    (tmp_path / "log.jsonl").write_text(lines, "utf-8-sig")
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    duckdb.from_df(frame).write_parquet(str(tmp_path / "log.parquet"))
    (tmp_path / "log.parquet").rename(tmp_path / "it's [*].parquet")
    save_xlsx([["Export"], [], ["user", "item"], *pairs], tmp_path / "log.xlsx")
    for source in [*tmp_path.iterdir(), frame, frame.set_index("user_id"), pd.DataFrame(pairs)]:
        data = read_log(source, cache=False)
        assert (data.fingerprint, id_pairs(data, "all_pairs")) == (expected(pairs), set(pairs))


def test_whole_numbers_are_the_same_ids_however_they_are_typed(tmp_path):
    numbers = np.array(CLEAN, dtype=int)
    with_gap = pd.DataFrame([*numbers.tolist(), [3, None]], columns=["user", "item"])
    mask = torch.zeros(9, 30, dtype=torch.bool)
    mask[tuple(numbers.T)] = True
    save_xlsx(numbers.tolist(), tmp_path / "log.xlsx")
    pd.DataFrame(numbers, columns=["user", "item"]).to_json(tmp_path / "log.json", orient="records")
    matrix, graph = scipy.sparse.csr_array(mask.numpy()), hetero(mask, "user", "book")
    for source in with_gap, matrix, graph, *tmp_path.iterdir():
        assert read_log(source).fingerprint == expected(CLEAN)
    assert read_log(with_gap).counts["rows_incomplete"] == 1
    mixed = pd.DataFrame({"user": [1] * 5000 + ["007"], "item": range(5001)})
    assert read_log(mixed).users.ids == ["1", "007"]


def test_a_graph_brings_its_ids_times_and_features():
    graph = hetero(torch.ones(2, 3, dtype=torch.bool))
    graph["item"].ids, graph["item"].x = np.array(["c", "b", "a"]), torch.tensor([[3.0], [2], [1]])
    graph["user", "rates", "item"].time = torch.tensor([1, 2, 3, 6, 5, 4])
    data = read_log(graph, split="last")
    assert id_pairs(data, "test") == {("0", "a"), ("1", "c")}
    assert data.item_features.flatten().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("file", "rows", "users", "items"),
    [
        ("ml-100k/u.data", 100_000, 943, 1682),
        ("ml-100k-recbole/ml-100k.inter", 100_000, 943, 1682),
        ("ml-latest-small/ratings.csv", 100_836, 610, 9724),
        ("hetrec2011-lastfm-2k/user_artists.dat", 92_834, 1892, 17_632),
        ("book-crossing/BX-Book-Ratings.csv", 39_268, 4287, 29_248),
        ("book-crossing-resaved/BX-Book-Ratings.csv", 99_998, 9424, 63_773),
    ],
)
def test_public_logs_need_only_their_path(train, command, data_root, file, rows, users, items):
    run = train("dataset=file", f"dataset.path={data_root / file}", "model=mf", "train.epochs=0")
    assert [run.metrics[f"data/{key}"] for key in ("rows_read", "users", "items")] == [
        rows,
        users,
        items,
    ]
    assert f"Read {rows:,} rows" in run.err
    user = read_log(data_root / file).users.ids[0]
    assert command("recommend", "run", "--user", user).out.count(f"\n{user},") == 10


BODY = as_csv(CLEAN, lineterminator="\n")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("who,what\n" + BODY, {"user": "WHO", "item": 1}),
        ("shopper,thing\n" + BODY, {}),
        ("user,item\n" + BODY + "user,item\n" + BODY, {}),
        ("user,item\n" + BODY + "Total,\n", {}),
        ("sep=,\nuser,item\n" + BODY, {}),
        (",user_name,user_id,item\n" + "".join(f"0,x,{u},{i}\n" for u, i in CLEAN), {}),
        ("".join(f"{u:>4},{i:<5}\n" for u, i in CLEAN), {}),
        ("user,item\n" + BODY + "\ufeffuser,item\n" + BODY, {}),
        ("user,item,\n" + BODY, {}),
        ("# user item\n% 30 6\n" + BODY.replace(",", " "), {}),
        ("".join(f'{{"user": {u}.0, "item": {i}}}\n' for u, i in CLEAN), {}),
        ("user,item\n".encode("cp500") + BODY.encode("cp500"), {"encoding": "cp500"}),
        (BODY.replace(",", "~"), {"separator": "~"}),
        (as_csv([pair[::-1] for pair in CLEAN]), {"user": 1}),
    ],
)
def test_other_layouts(read, text, options):
    assert read(text, **options).fingerprint == expected(CLEAN)


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ('"user";"item"\n"1";"2"\n"1";"\\"8\\""\n', '"8"'),
        ('user\titem\n1\t2\n1\t"Weird Al" Y\n', '"Weird Al" Y'),
        ('user\titem\n1\t2\n1\t"Heroes\n1\t3\n', '"Heroes'),
        ('user\titem\ttext\n1\t2\t"Great\n1\tkept\tok\n1\t3\tfits 12"\n', "kept"),
        ('user,item,text\n1,2,"two\nlines"\n1,"a,b",ok\n', "a,b"),
        ("user,item\n1,€\n1,2\n", "€"),
        ("user,item\n1,2\n1,'a'\n", "'a'"),
        ("user,item\n1,b\n1, a\n", " a"),
        ("ann,jazz\nann,folk\nbob,folk\n", "jazz"),
    ],
)
def test_an_id_comes_back_as_it_was_given(read, text, item):
    assert item in read(text).items.ids


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        ("user,item\n", {}, "no row with both"),
        ("1\n2\n3\n", {}, "has one column"),
        (bytes(range(256)) * 9, {}, "not a text file"),
        ("who,what\n" + BODY, {}, r"0: 'who', 1: 'what'. Set dataset.user and dataset.item"),
        ("user_id,customer_id,item\n1,2,3\n", {}, "could be 'user_id' or 'customer_id'"),
        ("user,item\n" + BODY, {"item": "sku"}, "no column 'sku'.*dataset.item"),
        ("account_id,user,item\n1,2,3\n", {}, "could be 'account_id' or 'user'"),
        ("user,item,date,time\n1,2,3,4\n", {"split": "last"}, "could be 'date' or 'time'"),
        ("user_id,rating\n" + BODY, {}, "usual name for the item"),
        (",0,1\n" + "".join(f"7,{u},{i}\n" for u, i in CLEAN), {}, "1: '0', 2: '1'. Set"),
        (BODY.replace("\n", ",a|b|c|d|e\n"), {}, "set dataset.separator"),
        ("user,item\nZoë,é\nZoë,ü\n".encode()[:-2], {}, "line 3: a byte is not UTF-8"),
        ('{"user": 1, "item": {"a": 2}}\n', {}, "row 1: the item .* is not one id"),
        (BODY, {"split": "last", "test": 0.5}, "no use"),
        (BODY, {"item": 2}, "no column 2"),
        (BODY, {"user": 1, "item": 1}, "both user and item"),
        (BODY, {"split": "last"}, "Set dataset.time to a position"),
        ("T\n\nuser,item\n" + BODY + "7", {}, "line 34: '7' has fewer"),
        ("user,item\n1,2\n\n1,Good, The\n" + BODY, {}, "line 4: .* has more"),
        ("7,8\n7,9\n" + BODY.replace("\n", ",5\n"), {}, "line 1: '7,8' has fewer"),
        ('"user","item"\n"1","2"\n"1","3"\n"2","4', {}, "line 4: .*quote"),
        ('"user"\t"item"\n"1"\t"2"\n"1"\t"3"\n"2"\t"4', {}, "line 4: .*quote"),
        ('user,item\n1,"a\nb"\n' + BODY, {}, "line 2: .*line break"),
        ("user,item\n1,a\n1,b\n2,a \n", {}, "line 4: the item 'a '.*dataset.trim"),
        ("user,item\n1,2\n1," + "x" * 1001, {}, "line 3: .*limit of 1,000"),
        ("user,item,rating\n1,2,3\n\n,,\n1,3,good\n", {"min_rating": 3}, "line 5: .*'good'"),
        ("user,item,n\n1,2,3\n1,3,\n", {"weight": "n"}, "line 3: the weight ''"),
        ("user;item;n\n1;2;3\n1;3;1,250\n", {"weight": "n"}, "line 3: .*thousands"),
        ("user;item;n\n1;2;3\n1;3;1.250\n", {"weight": "n"}, "line 3: .*dataset.decimal"),
        ("user,item,rating\n1,2,3\n", {"min_rating": 4}, "no pair .* is left.*1 rows not rated"),
        (BODY, {"features": "genre"}, "item_table, which is not set"),
    ],
)
def test_bad_input_is_named(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_header_false_keeps_every_full_row(read):
    assert read("gus,home\ngus,cart\n" + BODY, header=False).counts["rows_read"] == 32


def test_a_file_that_is_cut_off_is_refused(read, tmp_path):
    frame = pd.DataFrame(CLEAN, columns=["user", "item"])
    duckdb.from_df(frame).write_parquet(str(tmp_path / "log.parquet"))
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    frame.to_excel(tmp_path / "log.xlsx")
    for suffix in "gz", "zip", "xz", "bz2":
        frame.to_csv(tmp_path / f"log.csv.{suffix}")
    for file in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match=f"cannot (read|unpack) .*{file.name}"):
            read(file.read_bytes()[:-9], file.name)


def test_input_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    for content, name in (BODY * 20, "log.csv"), (gzip.compress(BODY.encode() * 20), "log.gz"):
        with pytest.raises(InputError, match="the limit"):
            read(content, name)


def test_a_workbook_with_two_sheets_needs_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "log.xlsx") as book:
        for sheet, pairs in ("old", CLEAN[:9]), ("new", CLEAN):
            pd.DataFrame(pairs, columns=["user", "item"]).to_excel(book, sheet_name=sheet)
    with pytest.raises(InputError, match=r"\['old', 'new'\]; set dataset.sheet"):
        read_log(path)
    assert read_log(path, sheet="new").fingerprint == expected(CLEAN)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"id": [10], "name": ["Ten"]}).to_excel(book, sheet_name="Items")
        pd.DataFrame(CLEAN, columns=["user", "item"]).to_excel(book, sheet_name="Log")
    data = read_log(path, item_table=path)
    assert (data.fingerprint, data.titles[0]) == (expected(CLEAN), "Ten")


@pytest.mark.parametrize(
    ("cells", "decimal", "weights"),
    [
        (("2,5", "1,250"), None, [2.5, 1.25]),
        (("2.500", "1.250"), None, [2.5, 1.25]),
        (("2,5", "1.250"), "comma", [2.5, 1250]),
        (("2.5", "1,250,000"), "point", [2.5, 1_250_000]),
        (("2", "1\xa0250"), "comma", [2, 1250]),
    ],
)
def test_spellings_of_numbers(read, cells, decimal, weights):
    text = "user;item;n\n1;2;{}\n1;3;{}\n".format(*cells)
    assert read(text, weight="n", decimal=decimal, log_weights=False).weights.tolist() == weights


# In order of time, and in no order as text or with day and month swapped.
MOMENTS = [datetime(2023, 11, 20, 9), datetime(2024, 1, 2, 15), datetime(2024, 2, 1, 8)]


def timed(*cells):
    return as_csv([("user", "item", "Date"), *zip("uuu", "abc", cells, strict=False)], ";")


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%Y%m%d", "%s", "%s000"),
        *("%d.%m.%Y", "%d/%m/%Y %H:%M", "%m/%d/%Y", "%-m/%-d/%Y %-I:%M %p"),
        *("%d-%b-%Y", "%B %d, %Y", "%d %b %Y %H:%M:%S", "%a, %d %b %Y %H:%M:%S +0100"),
    ],
)
def test_any_spelling_of_dates(read, spelling):
    data = read(timed(*(moment.strftime(spelling) for moment in MOMENTS)), split="last")
    assert [id_pairs(data, part) for part in ("train", "test")] == [{("u", "a")}, {("u", "c")}]


def test_times_that_need_a_word(read):
    either = timed("01/01/2024", "01/03/2024", "02/01/2024")
    with pytest.raises(InputError, match=r"line 3: the time '01/03/2024'.*dataset.day_first"):
        read(either, split="last")
    for day_first, last in (True, "b"), (False, "c"):
        assert id_pairs(read(either, split="last", day_first=day_first), "test") == {("u", last)}
    short = timed("01/01/24", "01/03/24", "02/01/24")
    with pytest.raises(InputError, match=r"line 2: .*dataset.time_format"):
        read(short, split="last")
    assert id_pairs(read(short, split="last", time_format="%d/%m/%y"), "test") == {("u", "b")}
    for bad, message in ("soon", "line 3: the time 'soon'"), ("", "line 3: the time '' is empty"):
        with pytest.raises(InputError, match=message):
            read(timed("2024-01-01", bad, "2024-01-03"), split="last")
    zones = timed("2024-01-01T09:00:00Z", "2024-01-01T11:00:00Z", "2024-01-01T12:00:00+02:00")
    assert id_pairs(read(zones, split="last"), "test") == {("u", "b")}
    assert read(timed("soon", "later", "never")).num_items == 3  # a random split reads no times
