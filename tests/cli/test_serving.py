"""`recommend`, `export` and `evaluate`, on a user's own log."""

import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import duckdb
import pytest

from torchrec_gnn import Recommender

ITEMS = ["007", "-5", "=1+1", "@sum", " +cmd", "Zoë, «x»", "a", "b"]
ESCAPED = ["007", "-5", "'=1+1", "'@sum", "' +cmd", "Zoë, «x»", "a", "b"]


def rows(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def run(train, tmp_path):
    """Its data is gone, and its folder has moved. The user "=me" has only the item "a"."""
    (data := tmp_path / "data").mkdir()
    pairs = [(f"0{user}", ITEMS[(user + n) % 8]) for user in range(9) for n in range(5)]
    tables = {
        "log": [("user", "item"), ("=me", "a"), *pairs],
        "items": [("id", "name"), ("b", "=B")],
    }
    for name, table in tables.items():
        with (data / f"{name}.csv").open("w", encoding="utf-8") as file:
            csv.writer(file).writerows(table)
    options = "dataset.path=data/log.csv", "dataset.item_table=data/items.csv", "train.epochs=2"
    train("dataset=file", *options, "dataset.cache=false", into="first")
    shutil.rmtree(data)
    return (tmp_path / "first").rename(tmp_path / "run")


def test_csv_is_safe_in_a_spreadsheet_and_parquet_is_exact(command, run):
    done = command("recommend", run, "--user", "=me")
    header, *body = rows(done.out)
    assert (header, done.err) == (["user", "rank", "item", "score", "title"], "")
    assert sorted(row[2] for row in body) == sorted(set(ESCAPED) - {"a"})
    assert ({row[0] for row in body}, {row[4] for row in body}) == ({"'=me"}, {"", "'=B"})
    command("recommend", run, "--user", "=me", "--output", "list.parquet")
    exact = list(Recommender.load(run).recommend("=me"))
    stored = duckdb.read_parquet("list.parquet").fetchall()
    assert stored == [row._replace(score=pytest.approx(row.score, abs=1e-6)) for row in exact]
    assert [float(row[3]) for row in body] == pytest.approx([row.score for row in exact])


def test_each_way_of_asking(command, run, monkeypatch):
    def first_column(*arguments):
        return [row[0] for row in rows(command("recommend", run, "-k", 1, *arguments).out)[1:]]

    Path("ids.txt").write_text("03\r\n\r\n01\r\n", "utf-8-sig")
    monkeypatch.setattr("torchrec_gnn.cli.recommend.MAX_BLOCK_ROWS", 4)
    assert first_column("--all") == [f"0{n}" for n in range(9)] + ["'=me"]
    assert first_column("--user-file", "ids.txt") == ["03", "01"]
    assert first_column("--history", "a", "007", "--rerank", run) == [""]
    assert first_column("--similar-to", "007", "b") == ["007", "b"]
    only = "--candidates", "007", "b", "gone", "--exclude", "007", "--skip-unknown"
    assert [row[2] for row in rows(command("recommend", run, "--user", "=me", *only).out)] == [
        "item",
        "b",
    ]
    late = command("recommend", run, "--user", "01", "02", "nobody")
    assert (late.code, late.out, "'nobody'" in late.err) == (1, "", True)


@pytest.mark.parametrize("name", ["list.csv", "list.parquet"])
def test_only_recommendations_are_written_over(command, run, name):
    for k in 1, 2:
        assert command("recommend", run, "--all", "-k", k, "--output", name).code == 0
    assert len(duckdb.sql(f"FROM '{name}'").fetchall()) == 20
    before = Path(name).read_bytes()
    assert command("recommend", run, "--user", "nobody", "--output", name).code == 1
    assert Path(name).read_bytes() == before
    duckdb.sql(f"COPY (SELECT 1 AS user, 2 AS item) TO '{name}'")
    for path in Path(name), run / "model.pt", run / "config.yaml":
        before = path.read_bytes()
        assert (
            "holds no recommendations" in command("recommend", run, "--all", "--output", path).err
        )
        assert path.read_bytes() == before


def test_evaluate_repeats_the_test_and_writes_nothing(command, run):
    before = {file: file.read_bytes() for file in run.glob("*.*") if file.is_file()}
    recorded = json.loads((run / "metrics.json").read_text())
    again = json.loads(command("evaluate", run, "--json").out)
    assert again | {"time/eval_s": 0} == {key: recorded[key] for key in again} | {"time/eval_s": 0}
    other = json.loads(command("evaluate", run, "-k", 1, 8, "--json").out)
    assert other["test/recall@1"] < other["test/recall@8"] == 1
    assert "protocol=final: epoch 2" in command("evaluate", run).out
    assert command("export", run, "--output", run).code == 0
    assert before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize(
    "arguments", [["recommend", "--all"], ["export", "--output=x"], ["evaluate"]]
)
def test_a_run_that_cannot_be_opened_is_named(command, run, arguments):
    assert "nowhere is not a finished run" in command(*arguments, "nowhere").err
    (run / "model.pt").write_bytes((run / "model.pt").read_bytes()[:-50])
    assert "model.pt is damaged" in command(*arguments, run).err


def test_the_input_is_never_written_to(train, tmp_path):
    (log := tmp_path / "train.log").write_text("1,2\n1,3\n")
    assert (
        "would go into dataset.path"
        in train("dataset=file", "dataset.path=train.log", into=".").err
    )
    assert log.read_text() == "1,2\n1,3\n"


def test_values_need_no_quotes_for_hydra(train, tmp_path):
    (tmp_path / "données (1).csv").write_text("".join(f"{n % 3};{n % 11}\n" for n in range(30)))
    options = "dataset.path=données (1).csv", "dataset.separator=;", "train.epochs=0"
    assert train("dataset=file", *options, into="é (2)").metrics["data/rows_read"] == 30
    assert "add dataset=file" in train(*options).err


def test_a_folder_refuses_the_options_of_a_table(train, tmp_path):
    (tmp_path / "train.txt").write_text("a x y\n")
    done = train("dataset=file", f"dataset.path={tmp_path}", "dataset.min_rating=3")
    assert "dataset.min_rating is for a table" in done.err


@pytest.mark.slow
def test_the_tutorial(command, data_root, tmp_path):
    (tmp_path / "ml-latest-small").symlink_to(data_root / "ml-latest-small")
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "")
    lines = [shlex.split(line, comments=True) for line in script.splitlines()]
    commands = [words[1:] for words in lines if words[0] == "torchrec-gnn"]
    assert {words[0] for words in commands} == {"train", "recommend", "evaluate", "export"}
    for words in commands:
        done = command(*words)
        assert done.code == 0, done.err
        if "--similar-to" in words:  # Star Wars
            assert "The Empire Strikes Back" in done.out
    metrics = json.loads(Path("runs/films/metrics.json").read_text())
    assert metrics["test/recall@20"] > 1.3 * metrics["popularity/recall@20"]
