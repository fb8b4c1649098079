"""DNS and MixGCF, against their definitions written out row by row."""

import pytest
import torch
import torch.nn.functional as F

from tests.helpers import assert_same_with_gradients, hetero, joint, normalized
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import BPR, CCL, UltraGCNLoss
from torchrec_gnn.models import MF, LightGCN, SimpleX
from torchrec_gnn.samplers import DNSSampler, MixGCFSampler

USERS, ITEMS = 6, 40


@pytest.fixture
def mask():
    return torch.rand(USERS, ITEMS) < 0.3


@pytest.fixture(params=[2, 9], ids=["numbered", "whole catalogue"])
def rows(request):
    return request.param


def drawn(sampler, mask, rows):
    sampler.setup(graph := Graph.of(hetero(mask)))
    return graph, next(sampler.batches(rows, torch.Generator()))


@pytest.mark.parametrize("kind", [BPR, CCL, UltraGCNLoss])
def test_dns_trains_on_the_top_scorer_of_each_set_of_candidates(mask, rows, kind):
    graph, batch = drawn(DNSSampler(2, num_candidates=3), mask, rows)
    model, loss = SimpleX(USERS, ITEMS, 4, gate=1, bias=True).double(), kind().eval()
    for weight in model.parameters():
        weight.data.normal_()
    loss.setup(graph)
    whole, prepare = model(graph), F.normalize if kind is CCL else torch.clone
    scores = prepare(whole["user"]) @ prepare(whole["item"]).T + whole["item_bias"]
    chosen = [
        [positive, *(max(own[n : n + 3], key=scores[user].tolist().__getitem__) for n in (0, 3))]
        for user, (positive, *own) in zip(batch.users, batch.items.tolist(), strict=True)
    ]
    assert not mask[batch.users[:, None], batch.negatives].any()
    plain = Batch(batch.users, torch.tensor(chosen))
    got, expected = (sum(loss(model(graph, loss.extend(b))).values()) for b in (batch, plain))
    assert_same_with_gradients(got, expected, list(model.parameters()))


@pytest.mark.parametrize("depth", [0, 2])
def test_mixgcf_mixes_and_chooses_in_each_layer(mask, rows, depth):
    graph, batch = drawn(MixGCFSampler(num_candidates=5), mask, rows)
    model = (LightGCN(USERS, ITEMS, 4, depth) if depth else MF(USERS, ITEMS, 4)).double()
    layers = [
        normalized(joint(mask)).matrix_power(k) @ torch.cat(model.tables) for k in range(depth + 1)
    ]
    final, expected = sum(layers) / len(layers), 0
    torch.manual_seed(1)
    shares = torch.rand(depth + 1, rows, dtype=torch.float64)
    for row, (user, (positive, *own)) in enumerate(
        zip(batch.users, batch.items + USERS, strict=True)
    ):
        kept = [
            max((a * x[positive] + (1 - a) * x[j] for j in own), key=lambda c: c @ final[user])
            for x, a in zip(layers, shares[:, row], strict=True)
        ]
        gap = final[user] @ (sum(kept) / len(kept) - final[positive])
        squares = sum(x.square().sum() for x in (layers[0][user], layers[0][positive], kept[0]))
        expected = expected + (torch.log(1 + gap.exp()) + 0.3 / 2 * squares) / rows
    torch.manual_seed(1)
    got = sum(BPR(l2_weight=0.3)(model(graph, batch)).values())
    assert_same_with_gradients(got, expected, model.tables)
