import json
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import HealthCheck, settings

from torchrec_gnn.cli import main, worker
from torchrec_gnn.ops import backend

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated_wandb():
    """No test may find the developer's W&B login, or reach its servers."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        patch.setenv("NETRC", f"{folder}/netrc")
        for kind in "DATA", "CACHE", "CONFIG":
            patch.setenv(f"WANDB_{kind}_DIR", f"{folder}/{kind}")
        yield


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder / "torchrec_gnn" / "prepared"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["torch", "kernels"])
def either_backend(request, monkeypatch):
    monkeypatch.setattr(backend, "MIN_KERNEL_WORK", 0 if request.param == "kernels" else 2**62)
    before = torch.get_num_threads()
    torch.set_num_threads(2 if request.param == "kernels" else before)  # they divide their work
    yield
    torch.set_num_threads(before)


@pytest.fixture
def data_root():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


class Outcome(NamedTuple):
    code: int
    out: str
    err: str
    folder: Path

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics.json").read_text())


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `torchrec-gnn` in this process, a sweep's jobs included, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(worker, "call", lambda function, *arguments: function(*arguments))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["torchrec-gnn", *map(str, arguments)])
        code, message = 0, ""
        try:
            main()
        except SystemExit as stop:
            code, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        out, err = capsys.readouterr()
        return Outcome(code, out, err + message, tmp_path)

    return run


@pytest.fixture
def train(tmp_path, command):
    """Runs `torchrec-gnn train` into the folder `tmp_path / into`."""

    def run(*arguments, into="run"):
        where = f"hydra.{'sweep' if '-m' in arguments else 'run'}.dir={into}"
        return command("train", *arguments, where)._replace(folder=tmp_path / into)

    return run
