import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import hetero, masks, pattern_of
from torchrec_gnn import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import most_visited
from torchrec_gnn.samplers import (
    InBatchSampler,
    PopularitySampler,
    PPRSampler,
    SharedPopularitySampler,
    SharedSampler,
    UniformSampler,
    ppr,
)

SAMPLERS = {
    "uniform": lambda epoch: UniformSampler(3, epoch),
    "popularity": lambda epoch: PopularitySampler(3, epoch),
    "shared": lambda epoch: SharedSampler(9, epoch),
    "one shared": lambda epoch: SharedSampler(1, epoch),
    "in_batch": InBatchSampler,
    "ppr": lambda epoch: PPRSampler(9, epoch, curriculum=False, first_rank=2, last_rank=4),
}


def batches_of(sampler, mask, size=7, seed=0, epoch=1):
    sampler.setup(Graph.of(hetero(mask)))
    return list(sampler.batches(size, torch.Generator().manual_seed(seed), epoch))


def whole_epoch(sampler, mask, **options):
    (batch,) = batches_of(sampler, mask, 10**6, **options)
    return batch


@pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
@given(mask=masks(), epoch=st.sampled_from(["user", "filtered_edge", "item"]))
def test_on_any_graph_positives_are_the_users_items_and_negatives_are_not(make, mask, epoch):
    usable = ~mask.all(1) & (mask.sum(1) >= (2 if epoch == "item" else 1))
    if not usable.any():
        with pytest.raises(InputError, match="nothing to train on"):
            batches_of(make(epoch), mask)
        return
    batches = batches_of(make(epoch), mask)
    assert sum(map(len, batches)) == mask[usable].sum()
    assert all(len(batch) == 7 for batch in batches[:-1])
    for batch in batches:
        owned = mask[batch.users]
        assert owned.gather(1, batch.items[:, :1]).all()
        assert not owned.gather(1, batch.negatives).any()
        if batch.shared is not None:
            assert torch.equal(batch.ignored, owned[:, batch.shared])
        if epoch == "item":
            assert mask[batch.users, batch.queries].all()
            assert (batch.queries != batch.positives).all()


@pytest.mark.parametrize("epoch", ["edge", "filtered_edge"])
def test_an_edge_epoch_has_each_pair_once_in_a_fresh_order(epoch):
    mask, orders = torch.rand(10, 20) < 0.4, []
    for seed in 0, 1:
        batch = whole_epoch(UniformSampler(epoch=epoch), mask, seed=seed)
        orders.append(torch.stack([batch.users, batch.positives], dim=1).tolist())
        assert sorted(orders[-1]) == mask.nonzero().tolist()
    assert orders[0] != orders[1]


@pytest.mark.parametrize("name", ["uniform", "popularity", "ppr"])
def test_an_unfiltered_epoch_draws_the_users_own_items_too(name):
    batch = whole_epoch(SAMPLERS[name]("edge"), torch.ones(100, 5, dtype=torch.bool))
    assert batch.negatives.unique().tolist() == [0, 1, 2, 3, 4]
    assert batch.ignored is None


@pytest.mark.parametrize(("epoch", "share"), [("user", 0.5), ("edge", 0.01)])
def test_how_often_a_light_user_is_drawn(epoch, share):
    mask = torch.zeros(2, 3000, dtype=torch.bool)
    mask[0, :20] = mask[1, :1980] = True
    users = whole_epoch(UniformSampler(epoch=epoch), mask).users
    assert (users == 0).float().mean() == pytest.approx(share, rel=0.08)


def test_an_item_epoch_draws_rare_and_popular_queries_alike():
    mask = torch.zeros(1000, 4, dtype=torch.bool)
    mask[:, :2] = mask[0, 2] = True
    shares = torch.bincount(whole_epoch(UniformSampler(epoch="item"), mask).queries) / 2001
    assert shares.tolist() == pytest.approx([1 / 3] * 3, abs=0.04)


def test_popularity_follows_a_power_of_the_degree():
    mask = torch.arange(16).unsqueeze(1) < torch.tensor([16, 4, 1])
    negatives = whole_epoch(PopularitySampler(1000, "edge", power=0.5), mask).negatives
    shares = torch.bincount(negatives.flatten()) / negatives.numel()
    assert shares.tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.02)


def test_in_batch_negatives_are_the_other_rows_positives():
    batch = whole_epoch(InBatchSampler("edge"), torch.tensor([[True, True], [True, False]]))
    for positive, ignored in zip(batch.positives, batch.ignored, strict=True):
        assert batch.shared[~ignored].tolist() == ([1] if positive == 0 else [0, 0])


def test_hard_negatives_come_from_the_band_and_follow_the_curriculum():
    mask, sampler = torch.rand(60, 40) < 0.2, PPRSampler(5, "edge", 3, first_rank=4, last_rank=9)
    batches = [whole_epoch(sampler, mask, epoch=epoch) for epoch in (1, 2, 3, 4, 5)]
    assert [batch.negatives.size(1) for batch in batches] == [0, 1, 2, 3, 3]
    ranked, items = most_visited(pattern_of(mask.T), 40, 500, ppr.MAX_HOPS, ppr.STOP)
    visits = torch.zeros(40, 41).scatter(1, items % 41, ranked)
    last = batches[-1]
    drawn, counts = visits[last.positives].gather(1, last.negatives), ranked[last.positives]
    assert ((drawn <= counts[:, 3:4]) & (drawn >= counts[:, 8:9])).all()


def test_users_with_every_item_are_counted_and_skipped(caplog):
    batch = whole_epoch(UniformSampler(), torch.tensor([[True, True], [True, False]]))
    assert batch.users.tolist() == [1]
    assert "1 users who have every item" in caplog.text


@pytest.mark.parametrize("epoch", ["user", "edge", "filtered_edge", "item"])
def test_edges_are_drawn_in_proportion_to_their_weights(epoch):
    data = hetero(torch.tensor([[1, 1, 0], [1, 1, 0]], dtype=torch.bool))
    data["user", "rates", "item"].edge_weight = torch.tensor([9.0, 1, 1, 9])
    sampler, generator = UniformSampler(epoch=epoch), torch.Generator().manual_seed(0)
    sampler.setup(Graph.of(data))
    batches = [batch for _ in range(500) for batch in sampler.batches(4, generator)]
    heavy = [b.users == (b.positives if b.queries is None else b.queries) for b in batches]
    assert torch.cat(heavy).float().mean() == pytest.approx(0.9, abs=0.03)


def test_shared_negatives_follow_the_root_of_the_degree_and_spare_no_user():
    mask = torch.arange(16).unsqueeze(1) < torch.tensor([16, 9, 4, 1])
    batch = whole_epoch(SharedPopularitySampler(100_000, "each_user"), mask)
    assert (batch.shared.bincount() / 100_000).tolist() == pytest.approx(
        [0.4, 0.3, 0.2, 0.1], abs=0.01
    )
    assert (len(batch), batch.ignored) == (16, None)


@pytest.mark.parametrize(("items", "count"), [(50, 1024), (8000, 2000)])
def test_an_automatic_number_of_shared_negatives_grows_with_the_catalogue(items, count):
    assert len(whole_epoch(SharedSampler("auto"), torch.eye(3, items).bool()).shared) == count
