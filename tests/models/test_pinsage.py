import pytest
import torch

from tests.helpers import assert_same_with_gradients, clusters, hetero
from tests.nn import formulas
from torchrec_gnn import InputError, fit
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Softmax
from torchrec_gnn.models import PinSAGE, pinsage


def case(layout=torch.Tensor.to_dense, **options):
    mask = torch.rand(12, 15) < 0.25
    mask[:, -1] = False
    data, features = hetero(mask), torch.randn(15, 6).double() * (torch.rand(15, 6) < 0.7)
    data["item"].x = layout(features)
    model = PinSAGE(15, 6, 3, 8, num_neighbors=3, use_ids=True, **options).double()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    return model, data, mask


def dense_items(model, data, mask, cut=()):
    visits, neighbors = model.neighborhoods(Graph.of(data))
    counts = visits.double() if model.pooling == "importance" else torch.ones_like(visits).double()
    matrix = torch.zeros(15, 16, dtype=torch.float64).scatter(1, neighbors % 16, counts)[:, :15]
    for one, other in cut:
        matrix[one, other] = matrix[other, one] = 0
    inputs, degree = model.inputs, mask.sum(0).unsqueeze(1).double()
    content = formulas.unit(data["item"].x.to_dense() @ inputs.projection)
    h = first = (
        3**0.5 * (content + formulas.unit(inputs.ids) * (degree > 0))
        + degree.log1p() * inputs.degree
    )
    for conv in model.convs:
        h = 8**0.5 * formulas.pinsage(conv, matrix, h, h)
    out = formulas.linear(model.head[2], formulas.linear(model.head[0], h).clamp(min=0))
    return 0.05 * out + first / 3**0.5 if model.skip else out


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": torch.Tensor.to_sparse_csr, "pooling": "mean"},
        {"layout": torch.Tensor.to_sparse_coo, "pooling": "max", "skip": False},
    ],
)
def test_layerwise_and_mini_batch_results_equal_the_dense_formula(monkeypatch, options):
    monkeypatch.setattr(pinsage, "ITEMS_PER_BLOCK", 4)
    model, data, mask = case(**options)
    out, expected = model.eval()(data), dense_items(model, data, mask)
    torch.testing.assert_close(out["user"], formulas.rows_summing_to_one(mask.double()) @ expected)
    assert_same_with_gradients(out["item"], expected, [*model.parameters()])
    some = torch.tensor([14, 3, 7])
    expected = dense_items(model, data, mask)[some]
    assert_same_with_gradients(
        model.embed_items(Graph.of(data), some), expected, [*model.parameters()]
    )


@pytest.mark.parametrize("hide", [True, False])
def test_training_hides_the_link_between_query_and_positive(hide):
    model, data, mask = case(hide_targets=hide, feature_dropout=0, cold_rate=0)
    user, query = mask.nonzero()[0]
    positive = model.neighborhoods(Graph.of(data)).indices[query, 0]
    batch = Batch(user.view(1), torch.tensor([[positive, 14]]), queries=query.view(1))
    expected = dense_items(model, data, mask, [(query, positive)] if hide else [])
    torch.testing.assert_close(
        torch.cat(model(data, batch).final), expected[torch.tensor([query, positive, 14])]
    )


def test_items_never_seen_in_training_are_placed_by_their_features():
    data, tastes = clusters(), torch.eye(4)
    groups = torch.tensor([int(id_[1:]) % 4 for id_ in data.items.ids])
    data = data.with_features(data.items.ids, tastes[groups] + 0.1 * torch.randn(len(groups), 4))
    model = PinSAGE(data.num_items, num_features=4, feature_dropout=0)
    fit(model, data, Softmax(score="cosine", temperature=0.2), train={"epochs": 5}, device="cpu")

    graph = data.graph()
    graph["item"].num_nodes += 4
    graph["item"].x = torch.cat([data.item_features, tastes])
    vectors = model(graph)
    best = (vectors["user"] @ formulas.unit(vectors["item"][-4:]).T).argmax(1)
    assert best.tolist() == [int(id_[1:]) % 4 for id_ in data.users.ids]


def test_missing_features_are_named():
    with pytest.raises(InputError, match=r"x of shape \(3, 6\), got none"):
        PinSAGE(3, num_features=6)(hetero(torch.eye(3) > 0))
    with pytest.raises(InputError, match="no item features"):
        PinSAGE(3, use_ids=False)


@pytest.mark.parametrize("layout", [torch.Tensor.to_dense, torch.Tensor.to_sparse_csr])
def test_the_start_keeps_the_cosines_of_low_rank_features(layout):
    data, features = hetero(torch.eye(9) > 0), torch.randn(9, 4) @ torch.randn(4, 50)
    data["item"].x = layout(features)
    model = PinSAGE(9, 50, embedding_dim=4).eval()
    model.start_from(Graph.of(data))
    got, expected = model(data)["item"], formulas.unit(features)
    torch.testing.assert_close(got @ got.T, expected @ expected.T, atol=1e-4, rtol=0)


def test_a_users_only_item_is_not_its_own_query():
    data = hetero(torch.tensor([[1, 0, 0], [1, 1, 0]]).bool())
    users = PinSAGE(3)(data, Batch(torch.tensor([0, 1]), torch.tensor([[0, 2], [0, 2]]))).final.user
    assert users.any(1).tolist() == [False, True]


def test_features_that_are_not_finite_are_refused():
    model, data, _ = case()
    data["item"].x[0, 0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        model(data)


def test_resuming_with_other_features_is_refused(tmp_path):
    data = clusters()
    first, second = (data.with_features(data.items.ids, torch.randn(80, 3)) for _ in range(2))
    fit(PinSAGE(80, 3), first, train={"epochs": 1}, folder=tmp_path)
    with pytest.raises(InputError, match=r"data\.features"):
        fit(PinSAGE(80, 3), second, train={"resume": tmp_path})
