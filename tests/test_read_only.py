"""Nothing can be made under a regular file, even by root."""

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import torchrec_gnn
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.data.cache import cached

PROGRAM = """
import torchrec_gnn
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.data.cache import cached
from torchrec_gnn.models import LightGCN

data = cached([], {}, demo_dataset)
torchrec_gnn.fit(LightGCN(1000, 600), data, train={"epochs": 1}, folder="run")
print(torchrec_gnn.__file__)
print(len(torchrec_gnn.Recommender.load("run").recommend("ada_00", k=3)))
"""


def test_a_read_only_install_without_a_writable_home_trains_and_serves(tmp_path):
    package = tmp_path / "torchrec_gnn"
    ignored = shutil.ignore_patterns("__pycache__", "conf")
    shutil.copytree(Path(torchrec_gnn.__file__).parent, package, ignore=ignored)
    for source in list(package.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    home = package / "__init__.py" / "home"
    settings = os.environ | {"HOME": str(home), "NUMBA_CACHE_DIR": ""}
    del settings["XDG_CACHE_HOME"]
    program = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(program, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(package / "__init__.py"), "3"], done.stderr


def test_a_user_without_a_home_reads_data_without_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    dataset = demo_dataset()
    assert cached([], {}, lambda: dataset) is dataset
    assert not list(tmp_path.iterdir())
