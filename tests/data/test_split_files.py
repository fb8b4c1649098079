import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import read_splits

TRAIN, TEST = "7 10 20 030\n100 20 5\n8\n", "7 5\n100 10 99\n"
TRAIN_PAIRS = {("7", "10"), ("7", "20"), ("7", "030"), ("100", "20"), ("100", "5")}


@pytest.fixture
def read(tmp_path):
    def write_and_read(train=TRAIN, test=TEST, valid=None, **options):
        for name, content in ("train", train), ("test", test), ("valid", valid):
            if content is not None:
                raw = content if isinstance(content, bytes) else content.encode()
                (tmp_path / f"{name}.txt").write_bytes(raw)
        return read_splits(tmp_path, **options)

    return write_and_read


def test_original_ids_are_kept(read):
    dataset = read(holdout=0)
    assert id_pairs(dataset, "train") == TRAIN_PAIRS
    assert id_pairs(dataset, "test") == {("7", "5"), ("100", "10"), ("100", "99")}
    data = dataset.graph()
    assert list(data["user"].ids) == ["7", "100"]
    assert list(data["item"].ids) == ["5", "10", "20", "99", "030"]
    assert data["user", "item"].edge_index.tolist() == [[0, 0, 0, 1, 1], [1, 2, 4, 0, 2]]
    assert data["item", "user"].edge_index.tolist() == [[1, 2, 4, 0, 2], [0, 0, 0, 1, 1]]
    assert data.validate()


@pytest.mark.parametrize(
    "saved",
    [
        TRAIN.replace("\n", "\r\n"),
        TRAIN.replace("\n", "\r"),
        TRAIN.replace("\n", " \n\n").rstrip(),
        TRAIN.replace(" ", "\t"),
        TRAIN.replace(" ", ", "),
        "7;10;20;030\n100;20;5;\n;;;\n",
        '"7","10","20","030"\n"100","20","5"\n',
        TRAIN.encode("utf-8-sig"),
        TRAIN.encode("utf-16"),
        ("Données exportées\n\n" + TRAIN).encode("cp1252"),
        "Export of 2 January 2027\nuser items\n" + TRAIN,
        "User_ID,Item_ID\n100,5\n7,030\n7,10\n100,20\n7,20\n7,20\n",
    ],
)
def test_files_as_people_save_them(read, saved):
    assert read(saved).fingerprint == read().fingerprint


def test_file_names_in_any_case(read, tmp_path):
    clean = read(valid="7 99\n")
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_name(file.name.title()))
    assert read_splits(tmp_path).fingerprint == clean.fingerprint


@given(st.lists(st.text("aeéèüñßÉç", min_size=1, max_size=6), min_size=1, max_size=20))
def test_accented_ids_in_any_encoding(read, items):
    for encoding in "utf-8", "utf-16", "cp1252":
        dataset = read(f"al {' '.join(items)}\n".encode(encoding), "al x\n")
        assert set(dataset.items.ids) == {*items, "x"}


@pytest.mark.parametrize("header", ["user item", "userId,movieId", "user_id:token\titem_id:token"])
def test_text_ids(read, header):
    dataset = read(f"{header}\nzoë café B\nal b\n", "al café\n", holdout=0)
    assert id_pairs(dataset, "train") == {("zoë", "café"), ("zoë", "B"), ("al", "b")}
    assert "34X" in read("1 10 11 34X\n", "1 12\n", mixed_ids=True).items.ids


def test_a_supplied_hold_out_is_used_and_a_training_pair_is_in_no_other_split(read, caplog):
    dataset = read(valid="7 10 99\n", test="7 10 99 5\n")
    assert id_pairs(dataset, "train") == TRAIN_PAIRS
    assert id_pairs(dataset, "valid") == {("7", "99")}
    assert id_pairs(dataset, "test") == {("7", "5"), ("7", "99")}
    assert "Dropped 1 test pairs" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"test": None}, "has no test.txt"),
        ({"train": ""}, "train.txt holds no pairs"),
        ({"train": "1\n2\n"}, "train.txt holds no pairs"),
        ({"train": "7 1 2\n\n8 x 3\n"}, "train.txt, line 3: 'x' is not a whole number"),
        ({"train": "7 1 2\n8 -4 3\n"}, "line 2: '-4'"),
        ({"train": "7 1 2.5\n8 3\n"}, "line 1: '2.5'"),
        ({"train": "x7 1 2\n7 3\n8 1\n"}, "line 1: 'x7'"),
        ({"train": TRAIN + "Total: 5\n"}, "line 4: 'Total:'"),
        ({"train": "7 1 5\n7 2 3\n8 1 4\n"}, "looks like a table"),
        ({"train": "7,1.0,2.0\n8,3.0,\n"}, "line 1: '1.0'"),
        ({"train": "7 1.2E+03 2.5E+03\n"}, "line 1: '1.2E"),
        ({"train": '7,1\n8,"3,342"\n'}, "line 2: an id has a thousands separator"),
        ({"train": "7;3 342;5\n"}, "line 1: an id has a thousands separator"),
        ({"train": "7,1\n,2,3\n"}, "line 2: the first cell, the user, is empty"),
        ({"train": "item,user\n1,7\n"}, "line 1: the user column must come first"),
        (
            {"train": "user_id,item_id,rating\n7,1,\n"},
            "line 1: this is a table with a column 'rating'",
        ),
        ({"train": "7,1,5\n7,2,\n7,3,4\n8,1,4\n8,2,1\n"}, "looks like a table"),
        ({"test": "".join(f"{n} {n + 50} 1\n" for n in range(12))}, "repeats a few values"),
        ({"train": 'user,item\n"u1","Star Wars"\n'}, "line 2: a cell has a space"),
        ({"train": "u1\tStar Wars\n"}, "line 1: a cell has a space"),
        ({"train": "movieId,userId\n1,7\n"}, "the user column must come first"),
        ({"train": bytes(range(256))}, "not a text file"),
        ({"test": "<html>Not found</html>"}, "no user of .*test.txt"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_a_path_that_is_no_folder(tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        read_splits(tmp_path / "absent")
