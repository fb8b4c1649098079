"""What every model promises. A new file in conf/model is picked up."""

import copy
import functools
import itertools

import pytest
import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import MessagePassing

from experiments.composing import job, train, trained_models
from experiments.grid import planted_clusters
from tests.helpers import hetero, one_in
from torchrec_gnn import load_run
from torchrec_gnn.batch import Batch
from torchrec_gnn.cli.schema import build_model
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import take
from torchrec_gnn.serving.learnt import Learnt

DATA = planted_clusters()
PLAIN_TABLES = {"mf", "ultragcn"}


@pytest.fixture(params=trained_models())
def name(request):
    return request.param


@functools.cache
def trained(name):
    return train(job(f"model={name}", "train.epochs=1", "device=cpu"), DATA)[0]


def lists(vectors):
    return (vectors["user"] @ vectors["item"].T).topk(10).indices


@pytest.mark.parametrize(
    ("name", "loss"),
    one_in(13, itertools.product(trained_models(), [None, "bpr", "softmax", "ccl"])),
)
def test_learns_planted_clusters(name, loss):
    # These limits only save time: a longer run would go on from here, and keeps its best epoch.
    short = "train.epochs=25", "train.patience=1"
    config = job(f"model={name}", *short, *([f"loss={loss}"] if loss else []))
    metrics = train(config, DATA)[2]
    # Popularity is under 0.1, and smoothing random vectors over the graph gets a third.
    assert metrics["test/recall@20"] > 0.7 > 7 * metrics["popularity/recall@20"]


def test_the_graph_changes_the_output_where_it_should(name):
    model, fewer = trained(name), DATA.train[:, DATA.train[0] != 0]
    before, after = model(DATA.graph()), model(DATA.graph(fewer))
    assert isinstance(model, MessagePassing)
    assert (len(before["user"]), len(before["item"])) == (DATA.num_users, DATA.num_items)
    assert torch.equal(before["user"][0], after["user"][0]) == (name in PLAIN_TABLES)


def test_evaluation_is_deterministic_and_follows_the_weights(name):
    model, data = copy.deepcopy(trained(name)), DATA.graph()
    first = model(data)
    torch.testing.assert_close(first, model(DATA.graph()), atol=0, rtol=0)
    first = lists(first)
    model.reset_parameters()
    assert not torch.equal(first, lists(model(data)))


def test_resetting_draws_every_weight_from_the_seed(name):
    states = []
    for model in copy.deepcopy(trained(name)), build_model(job(f"model={name}").model, DATA):
        torch.manual_seed(1)
        model.reset_parameters()
        states.append(model.state_dict())
    torch.testing.assert_close(*states, atol=0, rtol=0)


def test_a_batch_gets_the_rows_of_the_whole(name):
    model, data = trained(name), DATA.graph()
    users = torch.tensor([5, 0, 5])
    # Positives that the users lack, so that leaving them out of a history changes nothing.
    lacking = (
        (Graph.of(data).interactions.contains(users.unsqueeze(1), torch.arange(40))).int().argmin(1)
    )
    batch = Batch(users, torch.stack([lacking, torch.tensor([9, 9, 1])], dim=1))
    whole, part = model(data), model(data, batch)
    torch.testing.assert_close(take(part.final.item, part.local.items), whole["item"][batch.items])
    if name != "pinsage":  # which lets one item stand in for a user
        torch.testing.assert_close(part.final.user, whole["user"][users])


def test_node_and_edge_types_may_have_any_name(name):
    mask = torch.zeros(DATA.num_users, DATA.num_items, dtype=torch.bool)
    mask[tuple(DATA.train)] = True
    model = trained(name)
    torch.testing.assert_close(model(hetero(mask, "reader", "book")), model(DATA.graph()))
    backwards = HeteroData(book={"num_nodes": DATA.num_items}, reader={"num_nodes": DATA.num_users})
    backwards["book", "shelved_by", "reader"].edge_index = DATA.train.flip(0)
    torch.testing.assert_close(model(backwards), model(DATA.graph()))


@pytest.mark.parametrize("name", one_in(3, trained_models()))
def test_a_resumed_and_reloaded_run_gives_the_same_lists(name, tmp_path):
    options = f"model={name}", "eval.every=1", "device=cpu"
    whole = train(job(*options, "train.epochs=3"), DATA)[0](DATA.graph())
    train(job(*options, "train.epochs=1"), DATA, folder=tmp_path / "start")
    resume = f"train.resume={tmp_path / 'start'}"
    train(job(*options, "train.epochs=3", resume), DATA, folder=tmp_path / "end")
    torch.testing.assert_close(load_run(tmp_path / "end").embed(), whole, atol=0, rtol=0)
    torch.testing.assert_close(Learnt.read(tmp_path / "end", False).vectors, whole, atol=0, rtol=0)
