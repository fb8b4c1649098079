import pytest
import torch

from tests.helpers import assert_same_with_gradients, clusters, hetero
from tests.nn.formulas import unit
from torchrec_gnn import fit
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Multinomial
from torchrec_gnn.models import MultVAE
from torchrec_gnn.samplers import UniformSampler


@pytest.fixture
def mask():
    return (torch.rand(6, 40) < 0.3).index_fill(0, torch.tensor(2), False)


def test_an_epoch_has_each_user_with_items_once(mask):
    (sampler := UniformSampler(epoch="each_user")).setup(Graph.of(hetero(mask)))
    batches = list(sampler.batches(2, torch.Generator()))
    assert sorted(torch.cat([batch.users for batch in batches]).tolist()) == [0, 1, 3, 4, 5]
    assert all(mask[batch.users, batch.positives].all() for batch in batches)


def test_the_loss_is_the_annealed_elbo(mask):
    graph, model = Graph.of(hetero(mask)), MultVAE(40, 5, 3, input_dropout=0).double()
    for weight in model.parameters():
        weight.data.normal_()
    loss, sampler = Multinomial(0.3, anneal_steps=2), UniformSampler(epoch="each_user")
    loss.setup(graph), sampler.setup(graph)
    batch = loss.extend(next(sampler.batches(4, torch.Generator())))
    r = mask[batch.users].double()
    for beta in 0.15, 0.3, 0.3:
        hidden = (unit(r) @ model.input_embedding.weight + model.input_bias).tanh()
        mean, log_variance = model.encoder(hidden).chunk(2, 1)
        posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
        kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
        torch.manual_seed(1)
        logits = model.decoder(posterior.rsample()).tanh() @ model.item_embedding.weight.T
        likelihood = ((logits + model.item_bias).log_softmax(1) * r).sum(1)
        torch.manual_seed(1)
        got = sum(loss(model(graph, batch)).values())
        expected = (beta * kl.sum(1) - likelihood).mean()
        assert_same_with_gradients(got, expected, list(model.parameters()), atol=1e-6, rtol=1e-6)


def test_a_warm_start_keeps_layers_that_are_as_wide_as_the_catalogue(tmp_path):
    data = clusters()
    old, new = (MultVAE(data.num_items, data.num_items, data.num_users // 2) for _ in range(2))
    fit(old, data, train={"epochs": 1}, folder=tmp_path)
    fit(new, data, train={"epochs": 0, "init_from": tmp_path}, seed=1)
    torch.testing.assert_close(new.state_dict(), old.state_dict(), atol=0, rtol=0)
