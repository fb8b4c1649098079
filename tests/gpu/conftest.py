"""These run on a real CUDA device, and in `test_pretend_gpu.py` on a pretended one."""

import pytest
import torch


@pytest.fixture(autouse=True)
def needs_a_gpu():
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
