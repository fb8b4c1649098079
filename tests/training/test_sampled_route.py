"""Neighbour sampling against the whole graph, and row updates against `SparseAdam`."""

import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from experiments.composing import job, train
from experiments.grid import planted_clusters
from tests.helpers import hetero, masks, normalized, one_in
from torchrec_gnn.batch import Batch, Fanout
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.graph import Graph
from torchrec_gnn.models import NGCF, SAGE, LightGCN, LightGCNpp
from torchrec_gnn.ops import backend, dropout, spmm, take
from torchrec_gnn.ops.row_updates import RowAdam, row_gradients
from torchrec_gnn.training import Trainer

MODELS = {
    "lightgcn": lambda *sizes: LightGCN(*sizes, 4, 3),
    "lightgcn, not symmetric": lambda *sizes: LightGCN(*sizes, 4, 2, normalization="l1_right"),
    "lightgcnpp": lambda *sizes: LightGCNpp(*sizes, 4),
    "ngcf": lambda *sizes: NGCF(*sizes, 4, message_dropout=0),
    "ngcf, as in the paper": lambda *sizes: NGCF(*sizes, 4, form="paper", message_dropout=0),
    "sage": lambda *sizes: SAGE(*sizes, 4, last_relu=False),
}


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
@given(masks(20, 25), st.booleans())
def test_unlimited_fanout_gives_the_whole_graphs_loss_and_gradients(make, mask, weighted):
    data, model = hetero(mask), make(*mask.shape).double()
    for store in data.edge_stores if weighted else ():
        store.edge_weight = 1 + store.edge_index.sum(0) / 7
    batch = Batch(torch.randint(mask.size(0), (3,)), torch.randint(mask.size(1), (3, 2)))
    loss, results = build("loss", {"_target_": "torchrec_gnn.losses.BPR", "l2_weight": 0.1}), []
    for fanout in None, Fanout(None, None):
        total = sum(loss(model(data, replace(batch, fanout=fanout))).values())
        results.append([total, *torch.autograd.grad(total, list(model.parameters()))])
    torch.testing.assert_close(*results, atol=1e-6, rtol=1e-5)


def first_layer(mask, fanout):
    """The users × items matrix that one draw multiplies by."""
    model = LightGCN(*mask.shape, mask.size(1), 1, readout="last")
    model.item_embedding.weight.data = torch.eye(mask.size(1))
    users = torch.arange(len(mask))
    batch = Batch(users, torch.zeros(len(mask), 1, dtype=torch.long), fanout=fanout)
    return model(hetero(mask), batch).final.user.detach()


def test_a_draw_has_so_many_neighbours_and_is_unbiased():
    mask = torch.rand(6, 12) < torch.linspace(0, 1, 6).unsqueeze(1)
    draws = torch.stack([first_layer(mask, Fanout(3, None)) for _ in range(400)])
    assert torch.equal((draws > 0).sum(2), mask.sum(1).clamp(max=3).expand(400, -1))
    torch.testing.assert_close(draws.mean(0), normalized(mask.float()), rtol=0.3, atol=0)


@given(masks())
def test_hidden_pairs_are_cut_and_the_rest_make_up_for_them(mask):
    hidden = mask & (torch.rand(mask.shape) < 0.4)
    kept = mask & ~hidden
    expected = normalized(mask.float()) * kept * mask.sum(1, keepdim=True)
    found = first_layer(mask, Fanout(None, hidden.nonzero(as_tuple=True)))
    torch.testing.assert_close(found, expected / kept.sum(1, keepdim=True).clamp(min=1))


def test_a_hidden_pair_is_cut_towards_the_item_too():
    model, data = LightGCN(2, 1, 2, 1, readout="last"), hetero(torch.ones(2, 1, dtype=torch.bool))
    model.user_embedding.weight.data = torch.eye(2)
    pair = torch.tensor([0]), torch.tensor([0])
    found = model(data, Batch(pair[0], pair[1].view(1, 1), fanout=Fanout(5, pair))).final.item
    torch.testing.assert_close(found, torch.tensor([[0, 2 / 2**0.5]]))


@pytest.mark.usefixtures("either_backend")
def test_row_updates_are_sparse_adams():
    ours = torch.nn.Parameter(torch.randn(30, 20))
    theirs = copy.deepcopy(ours)
    optimizer, peer = RowAdam([ours], lr=0.1, fused=True), torch.optim.SparseAdam([theirs], lr=0.1)
    for step in range(6):
        rows, others = torch.randint(30, (2, 8))
        matrix = Graph.of(hetero(torch.eye(30).bool()[others])).to_users.normalized(
            0, 0, torch.float32
        )
        with row_gradients([ours]) as touched:
            idle = 0 * take(ours, torch.arange(30)) if step % 2 else 0 * ours
            (
                take(ours, rows).sin().sum() + spmm(matrix, ours).square().sum() + idle.sum()
            ).backward()
        optimizer.step_rows(ours, touched[ours])
        peer.zero_grad()
        taken = torch.nn.functional.embedding(torch.stack([rows, others]), theirs, sparse=True)
        (taken[0].sin().sum() + taken[1].square().sum()).backward()
        peer.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    take(ours, rows).sum().backward()
    assert ours.grad is not None


class Largest(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not any(
            r.alias_info for r in operation._schema.returns
        ):
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize(
    "name",
    [
        *"lightgcn lightgcnpp simgcl xsimgcl ngcf sage mf ultragcn youtubenet".split(),
        "simplex model.bias=true",
        "pinsage model.num_neighbors=2 sampler=shared",
    ],
)
def test_a_step_makes_nothing_the_size_of_a_table_and_moves_few_rows(name):
    data, options = planted_clusters(users=9000, groups=300), "train.route=sampled train.fanout=2"
    config = job(*f"model={name} {options} sampler.num_negatives=2 train.clip_norm=1".split())
    model = build_model(config.model, data)
    parts = build("loss", config.loss), build("sampler", config.sampler)
    trainer = Trainer(model, *parts, data.graph(), config.train, seed=0)
    batches = trainer.sampler.batches(4, torch.Generator().manual_seed(0))
    trainer.step(next(batches))
    table = max(trainer.sparse_tables, key=len)
    before, batch = table.detach().clone(), next(batches)
    with Largest() as largest:
        trainer.step(batch)
    assert largest.size < data.num_items * 64 / 4
    assert 0 < (table != before).any(1).sum() < len(table) / 4


@pytest.mark.parametrize(
    "name",
    one_in(5, ["lightgcn", "ngcf", "sage", "sgl loss.contrast.against=batch", "pinsage", "hybrid"]),
)
def test_the_sampled_route_learns_and_resumes_exactly(name, tmp_path):
    data = planted_clusters()
    options = f"model={name} train.route=sampled train.fanout=5 train.max_steps=20 train.lr=0.01"
    options += " device=cpu"
    whole, _, metrics = train(job(*options.split(), "train.epochs=6"), data)
    assert metrics["test/recall@20"] > 0.6
    train(job(*options.split(), "train.epochs=4"), data, folder=tmp_path)
    resumed = train(job(*options.split(), "train.epochs=6", f"train.resume={tmp_path}"), data)[0]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("epoch", ["user", "edge", "each_user"])
def test_an_epoch_can_be_cut_short(epoch):
    config, data = (
        job("model=mf", f"sampler.epoch={epoch}", "train.max_steps=3", "train.batch_size=7"),
        planted_clusters(),
    )
    parts = (
        build_model(config.model, data),
        build("loss", config.loss),
        build("sampler", config.sampler),
    )
    sampler, generator = Trainer(*parts, data.graph(), config.train, 0).sampler, torch.Generator()
    first, second = (torch.cat([b.users for b in sampler.batches(7, generator)]) for _ in range(2))
    assert len(first) == 3 * 7
    assert not torch.equal(first, second)


def test_dropout_by_id_is_the_same_in_any_batch_and_back_end(monkeypatch):
    def dropped(ids, work):
        monkeypatch.setattr(backend, "MIN_KERNEL_WORK", work)
        torch.manual_seed(3)
        return dropout(torch.ones(len(ids), 40), 0.25, ids=ids)

    ids = torch.randint(2**31, (300,))
    whole = dropped(ids, 0)
    torch.testing.assert_close(dropped(ids[100:].flip(0), 2**62), whole[100:].flip(0))
    assert float((whole == 0).float().mean()) == pytest.approx(0.25, abs=0.02)
