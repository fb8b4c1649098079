"""Each loss against its formula, written out pair by pair in float64."""

import math
from dataclasses import replace

import pytest
import torch

from tests.helpers import assert_same_with_gradients, hetero, joint, normalized
from tests.nn.formulas import unit
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import (
    BCE,
    BPR,
    BSL,
    CCL,
    MSE,
    SSM,
    Binary,
    DirectAU,
    Hinge,
    HistorySoftmax,
    Softmax,
    UltraGCNLoss,
)
from torchrec_gnn.models import MF, LightGCN, SimpleX
from torchrec_gnn.scores import Score

USERS, ITEMS, ROWS = 7, 40, 4


def sp(x):
    return torch.log(1 + torch.exp(x))


def relu(x):
    return x.clamp(min=0)


# A row's loss from its positive's score, those of its negatives, and how many were drawn.
ROW_LOSSES = [
    (BPR, {}, lambda p, n, count: sp(n - p).sum() / count),
    (Binary, {}, lambda p, n, count: sp(-p) + sp(n).sum() / count),
    (BCE, {}, lambda p, n, count: ROWS * (sp(-p) + sp(n).sum())),
    (Softmax, {}, lambda p, n, count: -p + torch.log(p.exp() + n.exp().sum())),
    (Softmax, {"temperature": 0.5}, lambda p, n, _: torch.log(1 + (2 * (n - p)).exp().sum())),
    (Hinge, {"margin": 0.3}, lambda p, n, count: relu(0.3 + n - p).sum() / count),
    (MSE, {}, lambda p, n, count: (p - 1) ** 2 / 2 + (n**2).sum() / 2),
    (
        CCL,
        {"margin": 0.1, "negative_weight": 7},
        lambda p, n, count: relu(1 - p) + 7 / count * relu(n - 0.1).sum(),
    ),
    (CCL, {"margin": 0, "negative_weight": None}, lambda p, n, _: relu(1 - p) + relu(n).sum()),
]


class Bilinear(Score):
    def __init__(self, width):
        super().__init__()
        self.lin = torch.nn.Linear(width, width)

    def forward(self, users, items):
        return (self.lin(users).tanh() * items).sum(-1)


@pytest.fixture(params=[(1, 0), (12, 0), (0, 5), (2, 5)], ids=["one", "many", "shared", "both"])
def batch(request):
    own, shared = request.param
    batch = Batch(torch.tensor([0, 0, 2, 5]), torch.randint(ITEMS, (ROWS, 1 + own)))
    if not shared:
        return batch
    ignored = torch.rand(ROWS, shared) < 0.3
    ignored[1] = True
    return replace(batch, shared=torch.randint(ITEMS, (shared,)), ignored=ignored)


@pytest.fixture
def mask():
    mask = torch.rand(USERS, ITEMS) < 0.3
    mask[:, 0] = mask[-1] = False
    return mask


def rows_of(batch):
    """(user, positive, the negatives that count, how many were drawn)."""
    for row, (user, (positive, *own)) in enumerate(zip(batch.users, batch.items, strict=True)):
        shared = [] if batch.shared is None else batch.shared.tolist()
        kept = [item for n, item in enumerate(shared) if not batch.ignored[row, n]]
        yield user, positive, torch.tensor([*own, *kept], dtype=torch.long), len(own) + len(shared)


@pytest.mark.parametrize(("loss_class", "options", "formula"), ROW_LOSSES)
@pytest.mark.parametrize("score", ["dot", "cosine", "learnt"])
def test_losses(mask, batch, loss_class, options, formula, score):
    model = SimpleX(USERS, ITEMS, 4, gate=1, bias=True, init=0.7).double()
    torch.nn.init.constant_(model.global_bias, 0.1)
    users, items = model.tables
    if score == "learnt":
        score = Bilinear(4).double()
        users = score.lin(users).tanh()
    elif score == "cosine":
        users, items = unit(users), unit(items)
    scores = (
        users @ items.T + model.extra["user_bias"] + model.extra["item_bias"].T + model.global_bias
    )
    expected = sum(formula(scores[u, i], scores[u, j], count) for u, i, j, count in rows_of(batch))
    loss = loss_class(score=score, **options).eval()
    got = loss(model(hetero(mask), batch))["ranking"]
    assert_same_with_gradients(got, expected / ROWS, [*model.parameters(), *loss.parameters()])


def omegas(mask):
    overlap = mask.double() @ mask.double().T
    g = overlap.sum(1)
    return overlap * ((g + 1).sqrt() / g.clamp(min=1)).unsqueeze(1) / (g + 1).sqrt()


@pytest.mark.parametrize("main", ["bce", "bpr"])
@pytest.mark.parametrize(("item_weight", "user_weight"), [(0, 0), (0.6, 0), (0.6, 0.4)])
def test_ultragcn(mask, batch, main, item_weight, user_weight):
    model, data = MF(USERS, ITEMS, 4, init=0.7).double(), hetero(mask)
    # As many neighbours as there are nodes, since ties would make a shorter list ambiguous.
    loss = UltraGCNLoss(0.1, 0.2, 0.3, 0.4, 5, item_weight, user_weight, ITEMS, main, l2_weight=0)
    loss.setup(Graph.of(data))
    got = sum(loss(model(data, loss.extend(batch))).values())

    s, d_user, d_item = model.tables.user @ model.tables.item.T, mask.sum(1), mask.sum(0)
    beta = ((d_user + 1).sqrt() / d_user).unsqueeze(1) / (d_item + 1).sqrt()
    w1, w3 = (0.1, 0.3) if main == "bce" else (0, 0)
    expected = 0
    for u, i, j, count in rows_of(batch):
        expected += (w1 + 0.2 * beta[u, i]) * sp(-s[u, i])
        expected += 5 / count * ((w3 + 0.4 * beta[u, j]) * sp(s[u, j])).sum()
        expected += item_weight * (omegas(mask.T)[i] * sp(-s[u])).sum()
        expected += user_weight * (omegas(mask)[u] * sp(-s[:, i])).sum()
        expected += (main == "bpr") * sp(s[u, j] - s[u, i]).sum() / count
    assert_same_with_gradients(got, expected, model.tables, atol=1e-5, rtol=1e-5)


def test_ultragcn_keeps_the_neighbours_of_largest_weight(mask):
    loss = UltraGCNLoss(num_neighbors=3)
    loss.setup(Graph.of(hetero(mask)))
    nodes, weights = loss.similar_items
    torch.testing.assert_close(weights, omegas(mask.T).topk(3).values.float())
    torch.testing.assert_close(weights, omegas(mask.T).gather(1, nodes).float() * (weights > 0))


@pytest.mark.parametrize("form", ["batch", "table", "norm"])
def test_l2_forms(mask, batch, form):
    model, data = LightGCN(USERS, ITEMS, 4, init=1.0).double(), hetero(mask)
    (users, items), final = model.tables, model(data)
    shared = batch.items[:, :0] if batch.shared is None else batch.shared.expand(ROWS, -1)
    negatives = torch.cat([batch.negatives, shared], dim=1)
    rows = (users[batch.users] ** 2).sum() + (items[batch.positives] ** 2).sum()
    norms = [
        (z**2).sum().sqrt() for z in (final["user"][batch.users], final["item"][batch.positives])
    ]
    expected = {
        "batch": (rows + (items[negatives] ** 2).sum() / negatives.size(1)) / (2 * ROWS),
        "table": ((users**2).sum() + (items**2).sum()) / 2,
        "norm": sum(norms) / ROWS,
    }
    got = BPR(l2=form, l2_weight=0.3)(model(data, batch))["l2"]
    assert_same_with_gradients(got, 0.3 * expected[form], model.tables)


def test_dropout_follows_the_normalising_and_spares_the_items():
    model, loss = MF(1, 2, 1), MSE(score="cosine", dropout=0.5)
    for table in model.tables:
        torch.nn.init.constant_(table, 3)
    vectors = model(
        hetero(torch.tensor([[True, False]])), Batch(torch.tensor([0]), torch.tensor([[0, 1]]))
    )
    # The cosines are 1, and become 0 or 2 together.
    assert {round(loss(vectors)["ranking"].item(), 4) for _ in range(30)} == {0.5, 2.5}
    assert loss.eval()(vectors)["ranking"].item() == pytest.approx(0.5)


@pytest.mark.parametrize("shape", [(1, 1), (100, 7)])
def test_equal_scores_give_ln_2_at_any_size(shape):
    assert BPR().from_scores(torch.ones(shape[0], 1), torch.ones(shape)) == pytest.approx(
        math.log(2)
    )


@pytest.mark.parametrize(
    ("loss", "expected"),
    [(BPR(), 200), (Binary(), 200), (BCE(), 200), (Softmax(temperature=0.01), 20_000)],
)
def test_a_huge_gap_stays_finite(loss, expected):
    scores = torch.tensor([[-100.0, 100.0]], requires_grad=True)
    value = loss.from_scores(scores[:, :1], scores[:, 1:])
    assert value.item() == expected
    assert torch.autograd.grad(value, scores)[0].isfinite().all()


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(("kind", "options"), [(SSM, {}), (BSL, {"power": 1.3})])
def test_cosine_softmax(batch, mask, kind, options, pooled):
    model, expected, rows = MF(USERS, ITEMS, 3).double(), 0, list(rows_of(batch))
    exps = (unit(model.tables.user) @ unit(model.tables.item).T / 0.2).exp()
    for user, positive, negatives, _ in rows:
        alike = [exps[user, other] for same, other, *_ in rows if same == user]
        pulled = sum(alike) / len(alike) if pooled else exps[user, positive]
        pushed = sum(exps[user, item] for item in negatives).log() if len(negatives) else 0
        expected = expected + (options.get("power", 1) * pushed - pulled.log()) / ROWS
    loss = kind(temperature=0.2, pool_positives=pooled, **options)
    assert_same_with_gradients(loss(model(hetero(mask), batch))["ranking"], expected, model.tables)


def test_directau(batch, mask):
    model = MF(USERS, ITEMS, 3).double()
    model.tables.user.data[2] = 0
    users, items = unit(model.tables.user)[batch.users], unit(model.tables.item)[batch.positives]
    spreads = [(-2 * torch.pdist(x) ** 2).exp().mean().log() for x in (users, items)]
    expected = (users - items).square().sum(1).mean() + 3 * sum(spreads) / 2
    loss = DirectAU(3, l2_weight=0)
    got = sum(loss(model(hetero(mask), batch)).values())
    assert_same_with_gradients(got, expected, [model.tables.item])
    alone = Batch(batch.users[:1], batch.items[:1])
    assert list(loss(model(hetero(mask), alone))) == ["alignment"]


@pytest.mark.parametrize("form", ["layers", "batch_sum"])
def test_l2_over_layers_or_over_all_negatives(batch, mask, form):
    model, step = LightGCN(USERS, ITEMS, 3, 2).double(), normalized(joint(mask))
    squares = [(step.matrix_power(k) @ torch.cat(model.tables)).square().sum(1) for k in range(3)]
    pairs = [x[batch.users].sum() + x[batch.positives + USERS].sum() for x in squares]
    negatives = squares[0][batch.negatives + USERS].sum()
    if batch.shared is not None:
        negatives = negatives + ROWS * squares[0][batch.shared + USERS].sum()
    expected = sum(pairs) if form == "layers" else pairs[0] + negatives
    got = BPR(l2=form, l2_weight=0.3)(model(hetero(mask), batch))["l2"]
    assert_same_with_gradients(got, 0.3 * expected / (2 * ROWS), model.tables)


@pytest.mark.parametrize(
    ("per_user", "groups"),
    [(10, [slice(0, 10)] * 4), (4, [slice(0, 4), slice(0, 4), slice(4, 7), slice(7, 10)])],
)
@pytest.mark.parametrize(("items", "tau"), [(ITEMS, 0.5), (2000, 1 / math.log(100))])
def test_history_softmax(per_user, groups, items, tau):
    mask, model = torch.rand(USERS, items) < 0.3, MF(USERS, items, 5).double()
    graph, loss = Graph.of(hetero(mask)), HistorySoftmax(negatives_per_user=per_user)
    loss.setup(graph)
    batch = Batch(
        torch.tensor([3, 0, 6, 1]), torch.randint(items, (4, 2)), torch.randint(items, (6,))
    )
    pool = torch.cat([batch.items[:, 1], batch.shared])
    scores = unit(model.tables.user) @ unit(model.tables.item).T / tau
    pairs = [
        scores[user, pool[own]].exp().mean().log() - scores[user, item]
        for user, own in zip(batch.users, groups, strict=True)
        for item in mask[user].nonzero()[:, 0]
    ]
    got = loss(model(graph, loss.extend(batch)))["ranking"]
    assert_same_with_gradients(got, torch.stack(pairs).mean(), list(model.parameters()))
