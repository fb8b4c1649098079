import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log

import pytest

from tests.helpers import id_pairs
from torchrec_gnn import InputError
from torchrec_gnn.data import published, published_dataset

FILES = {
    "train.txt": b"0 0 1 2\n1 1 2\n",
    "test.txt": b"0 3\n1 0\n",
    "train_data.json": b"[[0, 1, 2], [1, 2]]",
    "validation_data.json": b"[[4], []]",
    "test_data.json": b"[[3], [0]]",
}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"Tiny/{name}", content)
    return buffer.getvalue()


FLAGS = "|0" * 18
FILMS = f"1|Old|01-Jan-1931||url|1{FLAGS}\n2|Undated|||{FLAGS}|1\n"
ARCHIVE = zipped({"u.data": "9\t1\t5\t0\n9\t2\t1\t0\n", "u.item": FILMS})


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        body, fault = FILES.get(name, ARCHIVE), self.server.faults.get(name)
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"interrupted": body[:4], "corrupt": body[::-1]}.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.faults = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        md5 = {name: hashlib.md5(body).hexdigest() for name, body in FILES.items()}
        text = {name: md5[name] for name in FILES if name.endswith(".txt")}
        sources = {
            "checked": text,
            "unchecked": dict.fromkeys(text),
            "json": {name: md5[name] for name in FILES if name not in text},
        }
        sources = {name: published.Source("Tiny", url, md5) for name, md5 in sources.items()}
        sources["zip"] = published.SOURCES["ml100k"]._replace(folder="Tiny", url=f"{url}/tiny.zip")
        monkeypatch.setattr(published, "SOURCES", sources)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_download_shows_progress_and_happens_once(server, tmp_path, capsys):
    for _ in range(2):
        assert id_pairs(published_dataset("checked", tmp_path), "test") == {("0", "3"), ("1", "0")}
    assert server.requests == ["train.txt", "test.txt"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["checked", "json", "zip"])
def test_those_who_ask_at_once_share_one_download(server, tmp_path, monkeypatch, name):
    together, asked, find_file = threading.Barrier(3), threading.local(), published.find_file

    def all_find_it_missing(*arguments):
        found = find_file(*arguments)
        if not vars(asked):
            asked.order = together.wait(60)
        return found

    monkeypatch.setattr(published, "find_file", all_find_it_missing)
    with ThreadPoolExecutor(3) as pool:
        datasets = list(pool.map(lambda _: published_dataset(name, tmp_path), range(3)))
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    assert len(server.requests) == len(set(server.requests))


def test_json_splits_become_text(server, tmp_path):
    dataset = published_dataset("json", tmp_path)
    assert id_pairs(dataset, "valid") == {("0", "4")}
    assert dataset.train.size(1) == 5


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("checked", "corrupt", "MD5"),
        ("checked", "missing", "404"),
        ("checked", "interrupted", "IncompleteRead"),
        ("unchecked", "interrupted", "IncompleteRead"),
    ],
)
def test_a_failed_download_leaves_nothing_and_can_be_retried(server, tmp_path, name, fault, cause):
    server.faults["test.txt"] = fault
    with pytest.raises(InputError, match=f"test.txt.*{cause}"):
        published_dataset(name, tmp_path)
    assert [file.name for file in (tmp_path / "Tiny").iterdir() if file.name != ".lock"] == [
        "train.txt"
    ]
    server.faults.clear()
    assert published_dataset(name, tmp_path).test.size(1) == 2
    assert server.requests == ["train.txt", "test.txt", "test.txt"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("gowalla", (29_858, 40_981, 810_128, 217_242)),
        ("yelp2018", (31_668, 38_048, 1_237_259, 324_147)),
        ("ml1m", (6_022, 3_043, 796_244 + 99_455, 99_455)),
        ("amazon_beauty", (7_068, 3_570, 60_818, 18_688)),
        ("ml100k", (943, 1_682, 80_000, 20_000)),
        ("citeulike_t", (7_947, 25_584, 107_888, 26_972)),
        ("citeulike_a", (3_277, 16_807, 16_450, 161_612)),
    ],
)
def test_published_counts(data_root, monkeypatch, name, counts):
    monkeypatch.delattr(published, "download")
    data = published_dataset(name, data_root)
    assert (
        data.num_users,
        data.num_items,
        data.train_and_valid.size(1),
        data.test.size(1),
    ) == counts


def test_an_archive_is_unpacked_into_pairs_and_features(server, tmp_path):
    server.faults["tiny.zip"] = "corrupt"
    with pytest.raises(InputError, match="is damaged"):
        published_dataset("zip", tmp_path)
    server.faults.clear()
    features = published_dataset("zip", tmp_path).item_features
    assert features.nonzero().tolist() == [[0, 0], [0, 19 + 1], [1, 18]]
    assert server.requests == ["tiny.zip"] * 2


def test_citeulike_lines_start_with_a_count(tmp_path):
    (folder := tmp_path / "citeulike-t").mkdir()
    (folder / "users.dat").write_text("2 0 2\n1 2")
    (folder / "mult.dat").write_text("2 0:1 1:4\n0\n1 0:1")
    dataset = published_dataset("citeulike_t", tmp_path)
    pairs = set().union(*(id_pairs(dataset, split) for split in ("train", "valid", "test")))
    assert pairs == {("0", "0"), ("0", "2"), ("1", "2")}
    expected = [log(3 / 2), (1 + log(4)) * log(3), log(3 / 2), 0]
    assert dataset.item_features.to_dense().flatten().tolist() == pytest.approx(expected)
    (folder / "users.dat").write_text("2 0 2\n3 2")
    with pytest.raises(InputError, match=r"line 2 of users\.dat"):
        published_dataset("citeulike_t", tmp_path)
