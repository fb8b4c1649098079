"""W&B through the real command: offline, or against a server on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

from torchrec_gnn import fit
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.models import MF
from torchrec_gnn.training import WandbSettings, WandbTracker


def command(*arguments, cwd, **variables):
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
    return command(
        "-m", "torchrec_gnn", "train", *arguments, "train.epochs=2", cwd=cwd, **variables
    )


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
        server.received, server.status = [], 200
        url = f"http://127.0.0.1:{server.server_port}"
        server.login = {"WANDB_BASE_URL": url, "WANDB_API_KEY": "a" * 40, "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_sweep_leaves_one_offline_run_per_job(tmp_path):
    train("-m", "model=mf,lightgcn", "seed=0,1", "hydra.sweep.dir=sweep", cwd=tmp_path)
    jobs = []
    for run in sorted(tmp_path.glob("sweep/*/wandb/offline-run-*")):
        record = json.loads(command("-m", "wandb", "leet", "summary", run, cwd=tmp_path).stdout)
        metrics = json.loads((run.parents[1] / "metrics.json").read_text())
        assert record["summary"]["test/recall@20"] == pytest.approx(metrics["test/recall@20"])
        assert record["summary"]["train/loss"] > 0
        jobs.append((record["config"]["choices"]["model"], record["config"]["seed"]))
        written = b"".join(file.read_bytes() for file in run.rglob("*.wandb"))
        assert not any(id_.encode() in written for id_ in demo_dataset().items.ids)
        assert not [file for file in (run / "files").rglob("*") if file.is_file()]
    assert jobs == [("mf", 0), ("mf", 1), ("lightgcn", 0), ("lightgcn", 1)]


def test_a_logged_in_user_is_online_and_sends_no_ids(tmp_path, server):
    assert "could not" not in train("hydra.run.dir=.", cwd=tmp_path, **server.login).stderr
    assert len(list(tmp_path.glob("wandb/run-*"))) == 1
    sent, demo = b"".join(server.received), demo_dataset()
    assert b"test/recall@20" in sent
    assert not any(id_.encode() in sent for id_ in demo.users.ids + demo.items.ids)


@pytest.mark.parametrize("status", [401, 503])
def test_a_failing_server_means_offline(tmp_path, server, status):
    server.status = status
    done = train("hydra.run.dir=.", "wandb.timeout_s=2", cwd=tmp_path, **server.login)
    assert "W&B stays offline" in done.stderr
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 1
    assert (tmp_path / "metrics.json").exists()


def test_the_users_own_offline_setting_is_followed(tmp_path, server):
    command("-m", "wandb", "offline", cwd=tmp_path, **server.login)
    train("hydra.run.dir=run", cwd=tmp_path, **server.login)
    assert len(list(tmp_path.glob("run/wandb/offline-run-*"))) == 1
    assert not server.received


def test_a_small_job_with_wandb_disabled_imports_neither_it_nor_the_kernels(tmp_path):
    arguments = "-m", "torchrec_gnn", "train", "train.epochs=1", "wandb.mode=disabled"
    report = command("-X", "importtime", *arguments, cwd=tmp_path).stderr
    imported = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "torch" in imported
    assert not imported & {"wandb", "torchrec_gnn.ops.kernels.heaps"}


def test_a_wandb_failure_does_not_cost_the_run(monkeypatch, caplog):
    import wandb

    run = mock.Mock(dir="files", **{"log.side_effect": BrokenPipeError})
    monkeypatch.setattr(wandb, "init", lambda **_: run)
    data, tracker = demo_dataset(), WandbTracker(WandbSettings(mode="offline"))
    result = fit(MF(data.num_users, data.num_items), data, train={"epochs": 2}, tracker=tracker)
    assert result.metrics["epochs"] == 2
    assert caplog.text.count("W&B stopped logging: BrokenPipeError") == 1


@pytest.mark.parametrize("asked", [False, True])
def test_the_model_is_uploaded_only_when_asked(monkeypatch, tmp_path, asked):
    import wandb

    run = mock.Mock(dir="files")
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
