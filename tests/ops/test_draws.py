import pytest
import torch
from hypothesis import given

from tests.helpers import masks, pattern_of
from torchrec_gnn.ops import draw_absent, draw_present

pytestmark = pytest.mark.usefixtures("either_backend")
DRAWS = 4000


def assert_uniform_over(draws, allowed):
    shares = torch.zeros(allowed.shape).scatter_add_(1, draws, torch.ones(draws.shape)) / DRAWS
    assert torch.equal(shares > 0, allowed)
    torch.testing.assert_close(shares, allowed / allowed.sum(1, keepdim=True), atol=0.04, rtol=0)


@given(masks())
def test_absent_columns_are_drawn_uniformly(mask):
    rows = (~mask).any(1).nonzero().squeeze(1).flip(0)
    draws = draw_absent(pattern_of(mask), rows, DRAWS, torch.Generator().manual_seed(0))
    assert_uniform_over(draws, ~mask[rows])


@given(masks())
def test_present_columns_are_drawn_uniformly(mask):
    rows = mask.any(1).nonzero().squeeze(1)
    repeated = rows.repeat_interleave(DRAWS)
    draws = draw_present(pattern_of(mask), repeated, torch.Generator().manual_seed(0))
    assert_uniform_over(draws.view(len(rows), DRAWS), mask[rows])
