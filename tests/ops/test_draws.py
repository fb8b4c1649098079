import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import masks, pattern_of
from torchrec_gnn.ops import AbsentColumns, draw_any, draw_present

pytestmark = pytest.mark.usefixtures("either_backend")
DRAWS = 4000


def assert_in_proportion(draws, weights):
    shares = torch.zeros(weights.shape).scatter_add_(1, draws, torch.ones(draws.shape)) / DRAWS
    assert torch.equal(shares > 0, weights > 0)
    torch.testing.assert_close(shares, weights / weights.sum(1, keepdim=True), atol=0.04, rtol=0)


@given(masks(), st.booleans())
def test_absent_columns_are_drawn_by_weight(mask, weighted):
    rows = (~mask).any(1).nonzero().squeeze(1).flip(0)
    weights = torch.randint(1, 6, mask.shape[1:]) if weighted else None
    absent = AbsentColumns(pattern_of(mask), weights)
    draws = absent.draw(rows, DRAWS, torch.Generator().manual_seed(0))
    assert_in_proportion(draws, ~mask[rows] * (weights if weighted else 1))


@given(masks(), st.booleans())
def test_present_columns_are_drawn_uniformly(mask, avoiding):
    rows = mask.any(1).nonzero().squeeze(1)
    allowed, other_than = mask[rows], None
    if avoiding:
        avoided = (torch.rand(allowed.shape) + allowed).argmax(1, keepdim=True)
        allowed = allowed.scatter(1, avoided, allowed.sum(1, keepdim=True) == 1)
        other_than = avoided.repeat_interleave(DRAWS)
    draws = draw_present(pattern_of(mask), rows.repeat_interleave(DRAWS), None, other_than)
    assert_in_proportion(draws.view(len(rows), DRAWS), allowed)


@pytest.mark.usefixtures("either_backend")
def test_uniform_draws_are_even_independent_and_follow_the_generator():
    generator = torch.Generator().manual_seed(0)
    first, second = (draw_any(5, (200, 250), generator) for _ in range(2))
    for other in second, first.roll(1, 0), first.roll(1, 1):
        shares = torch.bincount((first * 5 + other).flatten()) / first.numel()
        assert shares.tolist() == pytest.approx([1 / 25] * 25, abs=0.004)
    assert torch.equal(draw_any(5, (200, 250), generator.manual_seed(0)), first)
