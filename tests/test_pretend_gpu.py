"""Runs the GPU's tests where there is none."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the real one")


@pytest.mark.parametrize("file", sorted(path.name for path in ROOT.glob("tests/gpu/test_*.py")))
def test_on_a_pretended_gpu(file, pytestconfig):
    command = sys.executable, "-m", "pytest", "-q", "-p", "tests.pretend_gpu", f"tests/gpu/{file}"
    command += "-m", pytestconfig.option.markexpr
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout
