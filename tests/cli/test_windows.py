"""What Windows does differently, as far as it shows on any system: encodings and backslashes."""

import io
import os
import sys

import pytest
import yaml
from hydra import compose, initialize_config_module

from torchrec_gnn.cli.overrides import for_hydra

QUICK = "model=mf", "train.epochs=0"


def stream(monkeypatch, name, is_terminal=False):
    text = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    text.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, name, text)
    return text.buffer


def test_output_loses_no_character_on_any_stream(train, command, tmp_path, monkeypatch):
    (tmp_path / "東京").mkdir()
    (tmp_path / "東京/train.txt").write_text("a x y\nb y z\n")
    (tmp_path / "東京/test.txt").write_text("a z\n")
    out, err = stream(monkeypatch, "stdout"), stream(monkeypatch, "stderr")
    options = "-m", *QUICK, "dataset=file", "dataset.path=東京", "train.lr=0.1,0.2"
    assert train(*options).code == 0
    assert "Δ" in out.getvalue().decode()
    assert "Test metrics on 東京" in out.getvalue().decode()
    assert "東京" in err.getvalue().decode()
    out = stream(monkeypatch, "stdout", is_terminal=True)
    assert command("report", "run").code == 0
    assert r"\u6771\u4eac" in out.getvalue().decode("cp1252")


def test_a_name_that_is_no_text_is_escaped_in_reports(train, command, tmp_path):
    sweep = train("-m", *QUICK, "seed=-1,0").folder
    (sweep / "0").rename(sweep / os.fsdecode(b"caf\xe9"))
    assert r"caf\udce9" in command("report", sweep).out
    assert "udce9" in (sweep / "leaderboard.md").read_text()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"\\server\share\log.csv", None),
        (r"\\?\C:\data", None),
        (r"C:\data\(old)\[1]\=", None),
        (r"C:\Users\O'Brien\my data" + "\\", None),
        (r"\\server\données", None),
        (r"'\\server\a,b'", r"\\server\a,b"),
        (r"\\server\runs\${seed}", r"\\server\runs\0"),
        (r"my\ data\,2", "my data,2"),
    ],
)
def test_a_path_keeps_its_backslashes(typed, meant):
    with initialize_config_module("torchrec_gnn.conf", version_base="1.3"):
        arguments = [f"{key}={typed}" for key in ("data_root", "++train.resume", "hydra.run.dir")]
        config = compose("config", for_hydra(arguments), return_hydra_config=True)
    assert {config.data_root, config.train.resume, config.hydra.run.dir} == {meant or typed}


@pytest.mark.parametrize("sweeper", ["basic", "optuna hydra.sweeper.n_trials=4"])
def test_swept_paths_keep_their_backslashes(train, sweeper):
    roots = r"\\one\a", r"\\two\b"
    sweep = train("-m", *QUICK, *f"hydra/sweeper={sweeper}".split(), f"data_root={','.join(roots)}")
    kept = (yaml.safe_load(path.read_text()) for path in sweep.folder.glob("*/.hydra/config.yaml"))
    assert {config["data_root"] for config in kept} == set(roots)
