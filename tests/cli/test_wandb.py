"""W&B through the real command: offline, or against a server on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

from tests.helpers import one_in
from torchrec_gnn import fit
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.models import MF
from torchrec_gnn.reporting import Report
from torchrec_gnn.training import WandbSettings, WandbTracker

TINY = Path(__file__).parents[1] / "fixtures" / "format_1" / "data"
SWEEP = "-m", "model=mf", "train.epochs=1", "hydra.sweep.dir=s"


def python(*arguments, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_MODE"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=environment | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return done


def train(*arguments, cwd, **variables):
    return python("-m", "torchrec_gnn", "train", *arguments, "train.epochs=2", cwd=cwd, **variables)


class Server(BaseHTTPRequestHandler):
    """Just enough of W&B's API to start a run and take its data."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(body)
        project = {"name": "project", "entity": {"name": "team"}}
        bucket = {"id": "1", "name": "run", "displayName": "run", "project": project}
        data = {"upsertBucket": {"bucket": bucket}} if b"upsertBucket" in body else {}
        data |= {"viewer": {"id": "1", "entity": "team"}} if b"viewer" in body else {}
        data |= {"createRunFiles": {"runID": "run", "files": []}} if b"RunFiles" in body else {}
        data |= self.server.answers(body)
        answer = json.dumps({"data": data}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.received, server.status, server.answers = [], 200, lambda body: {}
        url = f"http://127.0.0.1:{server.server_port}"
        server.login = {"WANDB_BASE_URL": url, "WANDB_API_KEY": "a" * 40, "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def break_off(folder, run_id=None):
    """Starts a W&B run in the folder and leaves it unfinished. Returns the id that it asked for."""
    run = mock.Mock(dir="files", id=run_id or "new", resumed=False)
    with mock.patch("wandb.init", return_value=run) as start:
        WandbTracker(WandbSettings(mode="offline"), folder).start({})
    return start.call_args.kwargs["id"]


def read_back(run):
    """An offline run's own record, and the rows of its history."""
    lines = python("-m", "wandb", "leet", "inspect", "--json", run, cwd=run).stdout.splitlines()
    records = [json.loads(line) for line in lines]
    own = next(record["run"] for record in records if "run" in record)
    return own, [record["history"]["item"] for record in records if "history" in record]


@pytest.mark.slow
def test_what_a_sweeps_run_holds(tmp_path):
    options = "model=mf loss=bpr,hinge train.lr=choice(3) seed=choice(3) train.epochs=6"
    options += " loss.l2_weight=0.1 eval.every=1"
    python("-m", "torchrec_gnn", "train", "-m", *options.split(), "hydra.sweep.dir=s", cwd=tmp_path)
    run, other = sorted(tmp_path.glob("s/*/wandb/offline-run-*"))
    (own, rows), (others, _) = read_back(run), read_back(other)
    assert [own["display_name"], others["display_name"]] == [
        "bpr lr=3 seed=3",
        "hinge lr=3 seed=3",
    ]
    assert own["run_group"] == others["run_group"] == f"{tmp_path.name}-s"
    record = json.loads(
        python("-m", "wandb", "leet", "summary", "--keys=*", run, cwd=tmp_path).stdout
    )
    metrics, history = (
        json.loads((tmp_path / f"s/0/{name}.json").read_text()) for name in ("metrics", "history")
    )
    for row, kept in zip(rows[:6], history, strict=True):
        assert {key: row[key] for key in kept} == pytest.approx(kept)
    assert metrics["best_epoch"] < 6
    expected = history[metrics["best_epoch"] - 1] | metrics
    for (
        key
    ) in "epoch train/ranking train/l2 time/rows_per_s val/recall@20 test/coverage@20".split():
        assert record["summary"][key] == pytest.approx(expected[key])
    config = record["config"]
    assert (config["choices"]["loss"], config["train"]["lr"], config["seed"]) == ("bpr", 3, 3)
    assert (config["variant"].split(" #")[0], config["model_loss"]) == ("mf bpr lr=3", "mf bpr")
    assert config["data"] == f"demo {metrics['data/fingerprint']} validation"
    tables = {
        file.name.split("_table")[0]: json.loads(file.read_text())
        for file in run.rglob("*.table.json")
    }
    assert tables["by_k"]["data"][19] == [20, pytest.approx(metrics["test/recall@20"])]
    for name in "by_activity", "by_popularity":
        assert tables[name]["columns"][:2] == ["degree", "recall"]
        assert record["summary"][f"recall/{name}_table"]["nrows"] > 1
    written = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert not any(id_.encode() in written for id_ in demo_dataset().items.ids)


@pytest.mark.slow
def test_24_jobs_with_a_failure_and_a_kill_end_in_23_results_and_one_run_each(tmp_path):
    seeds = ",".join(map(str, [0, 1, 2, -1, *range(4, 24)]))
    options = f"-m torchrec_gnn train -m model=mf seed={seeds} train.epochs=20 hydra.sweep.dir=s"
    sweep = [
        sys.executable,
        *options.split(),
        "wandb.mode=offline",
        "dataset=file",
        f"dataset.path={TINY}",
    ]
    with subprocess.Popen(
        sweep, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as first:
        while not (tmp_path / "s/12/checkpoint.pt").exists():
            assert first.poll() is None
            time.sleep(0.001)
        first.kill()
    early = {file: file.stat().st_mtime_ns for file in tmp_path.glob("s/*/metrics.json")}
    second = subprocess.run(sweep, cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert (second.returncode, second.stderr.count("Skipping")) == (1, len(early))
    assert 11 <= len(early) < 23
    assert early == {file: file.stat().st_mtime_ns for file in early}
    report = Report.of(tmp_path / "s")
    assert [(problem.folder, problem.name) for problem in report.problems] == [("3", "seed=-1")]
    jobs = report.boards[0].entries[0].jobs
    assert len(jobs) == 23
    assert len(list(tmp_path.glob("s/*/wandb/*run-*"))) == 23
    for job in jobs:
        (file,) = job.folder.glob("wandb/offline-run-*/*.wandb")
        assert b"test/recall@20" in file.read_bytes()
    _, rows = read_back(next(tmp_path.glob("s/12/wandb/offline-run-*")))
    assert [row["epoch"] for row in rows if "train/loss" in row] == list(range(1, 21))


def test_results_that_wandb_missed_are_sent_when_the_job_is_skipped(tmp_path, monkeypatch, command):
    import wandb

    runs = [mock.Mock(dir="files", id="abc", resumed=False) for _ in range(2)]
    runs[0].finish.side_effect = BrokenPipeError
    monkeypatch.setattr(wandb, "init", start := mock.Mock(side_effect=runs))
    for _ in range(3):
        assert command("train", *SWEEP, "wandb.mode=offline").code == 0
    assert [call.kwargs["id"] for call in start.mock_calls] == [None, "abc"]
    assert start.mock_calls[0].kwargs["config"] == start.mock_calls[1].kwargs["config"]
    assert runs[0].summary.update.mock_calls[-1] == runs[1].summary.update.mock_calls[-1]


def test_a_variant_is_shared_by_seeds_and_by_nothing_else(monkeypatch, command):
    import wandb

    start = mock.Mock(return_value=mock.Mock(dir="files", id="abc", resumed=False))
    monkeypatch.setattr(wandb, "init", start)
    for rate in 0.1, 0.2:
        command("train", *SWEEP, "wandb.mode=offline", "seed=0,1", f"train.lr={rate}")
    variants = [call.kwargs["config"]["variant"] for call in start.call_args_list]
    assert variants[0] == variants[1] != variants[2] == variants[3]


@pytest.mark.slow
def test_a_broken_online_run_goes_on_where_the_server_has_it(tmp_path, server):
    break_off(tmp_path, "abc123")
    had = {
        "id": "1",
        "name": "abc123",
        "historyLineCount": 1,
        "eventsLineCount": 0,
        "logLineCount": 0,
    }
    had |= {
        "historyTail": json.dumps(['{"_step": 0}']),
        "eventsTail": "[]",
        "summaryMetrics": '{"_step": 0}',
    }
    had |= {"config": "{}", "tags": [], "wandbConfig": '{"t": 1}'}
    model = {"id": "1", "name": "project", "entity": {"id": "1", "name": "team"}, "bucket": had}
    server.answers = lambda body: {"model": model} if b"RunResumeStatus" in body else {}
    train("hydra.run.dir=.", cwd=tmp_path, **server.login)
    assert len(list(tmp_path.glob("wandb/run-*-abc123"))) == 1
    streamed = [
        json.loads(body).get("files", {}) for body in server.received if body.startswith(b"{")
    ]
    lines = [
        line
        for files in streamed
        for line in files.get("wandb-history.jsonl", {}).get("content", [])
    ]
    assert [row["epoch"] for row in map(json.loads, lines) if "train/loss" in row] == [2]
    assert not (tmp_path / ".wandb-unfinished").exists()


def test_the_workspace_is_saved_and_charts_only_what_runs_log(tmp_path, server):
    view = {"upsertView": {"view": {"id": "1", "name": "nw-abc-v"}, "inserted": True}}
    server.answers = lambda body: view if b"upsertView" in body else {}
    group = "it's <a=b>"
    done = python("-m", "torchrec_gnn", "workspace", "--group", group, cwd=tmp_path, **server.login)
    assert "/team/torchrec-gnn?nw=abc" in done.stdout
    (saved,) = (json.loads(body) for body in server.received if b"upsertView" in body)
    spec = json.loads(saved["variables"]["spec"])["section"]
    assert spec["runSets"][0]["filters"]["filters"][0]["value"] == group
    sections = spec["panelBankConfig"]["sections"]
    assert [part["name"] for part in sections[:3]] == [
        "Model × loss",
        "Recall@K",
        "Quality against time",
    ]
    data = demo_dataset()
    result = fit(MF(data.num_users, data.num_items), data, train={"epochs": 1})
    logged = {
        *result.metrics,
        *result.history[0],
        *(f"recall/{name}_table" for name in result.breakdown),
    }
    charted = set(re.findall(r'\b((?:val|test|time|recall)/[\w@]+)"', json.dumps(sections)))
    assert len(charted) > 6
    assert charted <= logged


def test_the_workspace_needs_a_login(command):
    assert "you are not logged in" in command("workspace").err


def test_a_logged_in_user_is_online_and_sends_no_ids(tmp_path, server):
    assert "could not" not in train("hydra.run.dir=.", cwd=tmp_path, **server.login).stderr
    assert len(list(tmp_path.glob("wandb/run-*"))) == 1
    sent, demo = b"".join(server.received), demo_dataset()
    assert b"test/recall@20" in sent
    assert not any(id_.encode() in sent for id_ in demo.users.ids + demo.items.ids)


@pytest.mark.parametrize("status", one_in(2, [401, 503]))
def test_a_failing_server_means_offline(tmp_path, server, status):
    server.status = status
    done = train("hydra.run.dir=.", "wandb.timeout_s=2", cwd=tmp_path, **server.login)
    assert "W&B stays offline" in done.stderr
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 1
    assert (tmp_path / "metrics.json").exists()


def test_the_users_own_offline_setting_is_followed(tmp_path, server):
    python("-m", "wandb", "offline", cwd=tmp_path, **server.login)
    train("hydra.run.dir=run", cwd=tmp_path, **server.login)
    assert len(list(tmp_path.glob("run/wandb/offline-run-*"))) == 1
    assert not server.received


def test_a_small_job_with_wandb_disabled_imports_neither_it_nor_the_kernels(tmp_path):
    arguments = "-m", "torchrec_gnn", "train", "model=mf", "train.epochs=1", "wandb.mode=disabled"
    report = python("-X", "importtime", *arguments, cwd=tmp_path).stderr
    imported = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "torch" in imported
    assert not imported & {"wandb", "torchrec_gnn.ops.kernels.heaps"}


def test_a_wandb_failure_does_not_cost_the_run(monkeypatch, caplog):
    import wandb

    run = mock.Mock(dir="files", resumed=False, **{"log.side_effect": BrokenPipeError})
    monkeypatch.setattr(wandb, "init", lambda **_: run)
    data, tracker = demo_dataset(), WandbTracker(WandbSettings(mode="offline"))
    result = fit(MF(data.num_users, data.num_items), data, train={"epochs": 2}, tracker=tracker)
    assert result.metrics["epochs"] == 2
    assert caplog.text.count("W&B stopped logging: BrokenPipeError") == 1


@pytest.mark.parametrize("asked", [False, True])
def test_the_model_is_uploaded_only_when_asked(monkeypatch, tmp_path, asked):
    import wandb

    run = mock.Mock(dir="files", resumed=False)
    monkeypatch.setattr(wandb, "init", lambda **_: run)
    data, tracker = demo_dataset(), WandbTracker(WandbSettings(mode="offline", upload_model=asked))
    fit(
        MF(data.num_users, data.num_items),
        data,
        train={"epochs": 0},
        tracker=tracker,
        folder=tmp_path,
    )
    assert [call.args[0] for call in run.log_artifact.mock_calls] == [tmp_path / "model.pt"] * asked


def test_only_ones_own_broken_run_goes_on_as_the_same_run(tmp_path, monkeypatch):
    (own := tmp_path / "own").mkdir()
    assert [break_off(own, "abc123") for _ in range(2)] == [None, "abc123"]
    assert break_off(shutil.copytree(own, tmp_path / "copy")) is None
    monkeypatch.setattr("psutil.Process.username", lambda _: "a colleague")
    assert break_off(own) is None


@pytest.fixture
def started(monkeypatch):
    """Stands in for `wandb.init`, for a user who is logged in and has set WANDB_MODE=offline."""
    start = mock.Mock(return_value=mock.Mock(dir="files", id="abc", resumed=False))
    monkeypatch.setattr("wandb.init", start)
    monkeypatch.setattr("wandb.login", lambda **_: True)
    monkeypatch.setenv("WANDB_MODE", "offline")
    return start


@pytest.mark.parametrize("where", ["hydra.run.dir=theirs", "hydra.run.dir=mine", "-m"])
def test_a_resumed_run_logs_where_the_present_user_says(command, started, where):
    theirs = "mode=online entity=e project=p group=g name=n tags=[t] upload_model=true".split()
    options = "model=mf", "train.epochs=1", "hydra.run.dir=theirs"
    command("train", *options, *(f"wandb.{option}" for option in theirs))
    assert (started.call_args.kwargs["mode"], started().log_artifact.call_count) == ("online", 1)
    started.reset_mock()
    assert command("train", where, "train.resume=theirs", "wandb.group=mine").code == 0
    expected = {"mode": "offline", "entity": None, "project": "torchrec-gnn", "group": "mine"}
    assert (
        expected | {"name": "mf-demo", "tags": None}
    ).items() <= started.call_args.kwargs.items()
    assert not started().log_artifact.called
