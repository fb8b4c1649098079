"""Jobs in other processes."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from hydra import compose, initialize_config_module

from tests.helpers import one_in
from torchrec_gnn import load_run
from torchrec_gnn.cli import launchers
from torchrec_gnn.cli.plugin_defaults import apply_defaults
from torchrec_gnn.reporting import Report

# A data set whose option says what becomes of the job.
FATES = """
import logging, os, pathlib, time
from torchrec_gnn.data import demo_dataset

def dataset(fate, **_):
    pathlib.Path("gpus").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
    logging.getLogger("torchrec_gnn").info("Loading")
    if fate == "killed":
        os.kill(os.getpid(), 9)
    if fate == "waits":
        pathlib.Path("waiting").touch()
        time.sleep(180)
    return demo_dataset()
""".lstrip()


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """The command of a sweep in another process, whose jobs have `dataset.fate`."""
    (tmp_path / "fates.py").write_text(FATES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    options = "-m train.epochs=2 dataset._target_=fates.dataset hydra.sweep.dir=s"
    return [sys.executable, "-m", "torchrec_gnn", "train", *options.split()]


def hydra_config(*overrides):
    with initialize_config_module("torchrec_gnn.conf", version_base="1.3"):
        config = compose("config", list(overrides), return_hydra_config=True)
    apply_defaults(config)
    return config


@pytest.mark.parametrize(
    "launcher", one_in(2, ["submitit_local", "joblib hydra.launcher.n_jobs=2"])
)
def test_a_parallel_job_equals_a_single_run_whatever_befalls_the_others(
    train, sweep, tmp_path, launcher
):
    options = f"hydra/launcher={launcher} +dataset.fate=killed,lives model=mf"
    unset = "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"
    done = subprocess.run(
        [*sweep, *options.split()],
        env={name: value for name, value in os.environ.items() if name not in unset},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 1
    assert "#0 fate=killed failed: its process was killed" in done.stderr
    assert "#1 fate=lives finished: val/recall@20" in done.stderr
    assert "Epoch 2" not in done.stderr
    assert "Epoch 2" in (tmp_path / "s/1/train.log").read_text()
    assert "Val recall@20" in done.stdout
    assert (tmp_path / "gpus").read_text() == "all"
    threads = json.loads((tmp_path / "s/1/metrics.json").read_text())["hardware"].split()[-2]
    assert int(threads) <= max(1, os.cpu_count() // 2)
    alone = train("model=mf", "train.epochs=2").folder
    torch.testing.assert_close(*(load_run(run).model.tables for run in (tmp_path / "s/1", alone)))


@pytest.mark.slow
def test_a_search_goes_on_after_a_killed_trial(sweep, tmp_path):
    options = "hydra/sweeper=optuna hydra.sweeper.n_trials=3 +dataset.fate=lives,killed model=mf"
    done = subprocess.run([*sweep, *options.split()], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0
    assert "leaked" not in done.stderr
    assert done.stderr.index("its process was killed") < done.stderr.rindex("fate=lives")
    (problem,) = Report.of(tmp_path / "s").problems
    assert (problem.name, "memory" in problem.cause) == ("fate=killed", True)
    assert "fate: lives" in (tmp_path / "s/optimization_results.yaml").read_text()


@pytest.mark.parametrize("stop", one_in(2, ["Ctrl-C", "kill"]))
def test_a_stopped_command_ends_its_job_and_does_not_fail_it(sweep, tmp_path, stop):
    with subprocess.Popen(
        [*sweep, "+dataset.fate=waits"],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` ignores it
    ) as command:
        while not (tmp_path / "waiting").exists():
            assert command.poll() is None
            time.sleep(0.01)
        if stop == "kill":
            command.kill()
        else:
            os.killpg(command.pid, signal.SIGINT)
        said = command.communicate(timeout=60)[1]  # the job has the pipe open too
    assert command.returncode == (-9 if stop == "kill" else 130)
    assert "Traceback" not in said
    assert "interrupted" in Report.of(tmp_path / "s").problems[0].cause


@pytest.mark.parametrize(
    ("own", "options", "seen"),
    [
        ("2,3", "", "2,3"),
        ("", "", ""),
        ("2,3", "hydra.launcher.gpus_per_node=1", "2"),
        ("2,3", "+hydra.job.env_set.CUDA_VISIBLE_DEVICES=7", "as in the job"),
    ],
)
def test_submitit_local_shows_the_commands_own_gpus(monkeypatch, own, options, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", own)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    config = hydra_config("hydra/launcher=submitit_local", *options.split())
    launch = launchers.share_machine(config, 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "as in the job")
    launchers.show_gpus(launch, config)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == seen


@pytest.mark.parametrize(
    ("gpus", "jobs", "options", "workers"),
    [
        (0, 99, "", 16),
        (0, 3, "", 3),
        (4, 99, "", 4),
        (4, 99, "device=cpu", 16),
        (4, 99, "hydra.launcher.n_jobs=8", 8),
    ],
)
def test_joblib_gets_a_worker_per_gpu_or_core(monkeypatch, gpus, jobs, options, workers):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    config = hydra_config("hydra/launcher=joblib", *options.split())
    launchers.share_machine(config, jobs)
    assert config.hydra.launcher.n_jobs == workers


def test_workers_take_the_gpus_in_turn_and_keep_them(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("torchrec_gnn.devices.why_unusable", lambda: "its driver is too old")
    assert launchers.own_device("auto", tmp_path) == "auto"
    monkeypatch.setattr("torchrec_gnn.devices.why_unusable", lambda: None)
    seats, devices = [], []
    for _ in range(3):
        launchers._seat.cache_clear()  # as in a new process
        devices += [launchers.own_device("auto", tmp_path) for _ in range(2)]
        seats.append(launchers._seat(tmp_path))
    assert devices == ["cuda:0", "cuda:0", "cuda:1", "cuda:1", "cuda:0", "cuda:0"]
    assert [launchers.own_device(name, tmp_path) for name in ("cpu", "cuda:1")] == ["cpu", "cuda:1"]


def test_slurm_is_asked_for_our_defaults_unless_told_otherwise(tmp_path, train, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in "sbatch", "srun":  # a cluster that keeps the script and refuses it
        (tmp_path / "bin" / name).write_text(
            f'#!/bin/sh\ncp "$1" {tmp_path}/script; echo full >&2; exit 1'
        )
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    options = "hydra.launcher.timeout_min=60", "hydra.launcher.mem_per_cpu=2G"
    refused = train("-m", "hydra/launcher=submitit_slurm", "seed=0,1", *options)
    assert (refused.code, "Traceback" in refused.err) == (1, False)
    asked = set((tmp_path / "script").read_text().split())
    assert {"--cpus-per-task=4", "--time=60", "--mem-per-cpu=2G", "--array=0-1%2"} <= asked
    assert not [word for word in asked if word.startswith("--mem=")]
