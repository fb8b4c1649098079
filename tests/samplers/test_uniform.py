import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.helpers import hetero, masks
from torchrec_gnn import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.samplers import UniformSampler


def one_epoch(mask, seed=0, **options):
    sampler = UniformSampler(**options)
    sampler.setup(Graph.of(hetero(mask)))
    batches = list(sampler.batches(7, torch.Generator().manual_seed(seed)))
    assert all(len(batch) == 7 for batch in batches[:-1])
    return torch.cat([b.users for b in batches]), torch.cat([b.items for b in batches])


@given(masks(), st.sampled_from(["user", "filtered_edge"]), st.integers(1, 5))
def test_positives_are_the_users_items_and_negatives_are_not(mask, epoch, count):
    usable = mask & ~mask.all(1, keepdim=True)
    assume(usable.any())
    users, items = one_epoch(mask, epoch=epoch, num_negatives=count)
    assert items.shape == (usable.sum(), 1 + count)
    assert mask[users, items[:, 0]].all()
    assert not mask[users.unsqueeze(1), items[:, 1:]].any()


@pytest.mark.parametrize("epoch", ["edge", "filtered_edge"])
def test_an_edge_epoch_has_each_pair_once_in_a_fresh_order(epoch):
    mask = torch.rand(10, 20) < 0.4
    orders = []
    for seed in 0, 1:
        users, items = one_epoch(mask, seed, epoch=epoch)
        orders.append(torch.stack([users, items[:, 0]], dim=1).tolist())
        assert sorted(orders[-1]) == mask.nonzero().tolist()
    assert orders[0] != orders[1]


def test_an_unfiltered_epoch_draws_from_all_items():
    _, items = one_epoch(torch.ones(100, 5, dtype=torch.bool), epoch="edge")
    assert items[:, 1].unique().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("epoch", "share"), [("user", 0.5), ("edge", 0.01)])
def test_how_often_a_light_user_is_drawn(epoch, share):
    mask = torch.zeros(2, 3000, dtype=torch.bool)
    mask[0, :20] = mask[1, :1980] = True
    users, _ = one_epoch(mask, epoch=epoch)
    assert (users == 0).float().mean() == pytest.approx(share, rel=0.08)


def test_users_with_every_item_are_counted_and_skipped(caplog):
    users, _ = one_epoch(torch.tensor([[True, True], [True, False]]))
    assert users.tolist() == [1]
    assert "1 users who have every item" in caplog.text
    with pytest.raises(InputError, match="nothing to train on"):
        one_epoch(torch.ones(2, 2, dtype=torch.bool))
