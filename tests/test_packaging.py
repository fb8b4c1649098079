"""The package as an outsider installs it. Its dependencies are borrowed from this environment."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.helpers import one_in

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def imported_by(*arguments, cwd):
    done = run(sys.executable, "-X", "importtime", *arguments, cwd=cwd)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_does_not_import_torch(tmp_path, arguments):
    output, imported = imported_by("-m", "torchrec_gnn", *arguments, cwd=tmp_path)
    assert "usage: torchrec-gnn" in output
    assert "torchrec_gnn.cli" in imported
    assert "torch" not in imported


def test_layers_and_training_import_neither_hydra_nor_wandb(tmp_path):
    _, imported = imported_by("-c", "import torchrec_gnn.nn, torchrec_gnn.training", cwd=tmp_path)
    assert "torch_geometric" in imported
    assert not imported & {"hydra", "omegaconf", "wandb"}


def test_recommending_does_not_wait_for_pyg(train, tmp_path):
    train("train.epochs=0")
    arguments = "-m", "torchrec_gnn", "recommend", "run", "--history", "jazz/wild-river"
    output, imported = imported_by(*arguments, cwd=tmp_path)
    assert len(output.splitlines()) == 11
    assert not imported & {"torch_geometric", "hydra", "duckdb", "pandas", "numba"}


def test_top_k_is_exact_where_onednn_is_held_back(tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    code = """if True:
        import torch
        from torchrec_gnn.ops import Pattern, top_k
        queries, items, rows = torch.rand(600, 64), torch.rand(5000, 64), torch.arange(600)
        found = top_k(queries, items, 20, Pattern(rows[:0], rows[:0], (600, 5000)), rows)
        print(float((found.scores - (queries @ items.T).topk(20).values).abs().max()))"""
    assert float(run(sys.executable, "-c", code, cwd=tmp_path).stdout) < 1e-4


def test_every_subpackage_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [file.parent.relative_to(ROOT) for file in ROOT.glob("torchrec_gnn/**/__init__.py")]
    assert {".".join(folder.parts) for folder in found} | {"torchrec_gnn.conf"} == set(listed)


@pytest.mark.parametrize("route", one_in(2, ["git", "wheel"]))
def test_an_installed_copy_trains(tmp_path, route):
    source, home = tmp_path / "source", tmp_path / "environment"
    for name in "torchrec_gnn", "conf":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    if route == "wheel":  # by way of the sdist
        run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
        (target,) = source.glob("dist/*.whl")
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for step in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]:
            run("git", *step, cwd=source)
        target = f"git+{source.as_uri()}"

    venv.create(home)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    # A plain path entry skips this environment's own .pth files, and so its editable install.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = "install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    run(home / "bin/python", "-m", "pip", *install, target, cwd=tmp_path)
    shutil.rmtree(source)

    where = run(home / "bin/python", "-c", "import torchrec_gnn.conf as c; print(c)", cwd=tmp_path)
    assert str(home) in where.stdout
    rows = [f"u{n % 9},i{n % 20},g{n % 20 // 5}" for n in range(90)]
    (tmp_path / "log.csv").write_text("\n".join(["user,item,genre", *rows]))
    (tmp_path / "items.csv").write_text("\n".join(["user,item,genre", *rows[:20]]))
    options = {
        "wheel": "experiment=lightgcn_gowalla dataset=demo",
        "git": "model=pinsage dataset=file dataset.path=log.csv dataset.item_table=items.csv "
        "dataset.features=genre",
    }[route]
    commands = f"train {options} train.epochs=1 hydra.run.dir=run", "recommend run --all -k 1"
    trained, served = (run(home / "bin/torchrec-gnn", *c.split(), cwd=tmp_path) for c in commands)
    assert "popularity" in trained.stdout
    assert served.stdout.startswith("user,rank,item")
    # Such as torch.jit's, that on sparse invariants, and nanobind's at exit.
    assert not re.search("warning|leaked", trained.stderr + served.stderr, re.IGNORECASE)
