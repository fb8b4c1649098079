"""Every layer equals its dense formula, in every adjacency format and every PyG wrapper."""

import copy

import pytest
import torch
from hypothesis import given
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import HeteroConv, to_hetero

from tests.helpers import assert_same_with_gradients, masks, one_in
from tests.nn import formulas
from torchrec_gnn import nn as layers
from torchrec_gnn.nn import GraphSAGEConv, LightGCNConv, NGCFConv, PinSAGEConv, SimpleXConv

WIDTH = 4
MAIN = {
    "lightgcn": (LightGCNConv, formulas.lightgcn),
    "sage": (lambda: GraphSAGEConv(WIDTH, 6), formulas.sage),
    "ngcf": (lambda: NGCFConv(WIDTH, 6), formulas.ngcf),
    "pinsage": (lambda: PinSAGEConv(WIDTH, 6, 5), formulas.pinsage),
    "simplex": (lambda: SimpleXConv(WIDTH, gate=0.3), formulas.simplex),
    "simplex user attention": (lambda: SimpleXConv(WIDTH, "user_attention"), formulas.simplex),
}
VARIANTS = {
    "sage without relu": (lambda: GraphSAGEConv(WIDTH, 6, relu=False), formulas.sage),
    "ngcf paper": (lambda: NGCFConv(WIDTH, 6, "symmetric", "joint", False), formulas.ngcf),
    "ngcf-n": (lambda: NGCFConv(WIDTH, 6, activation="none"), formulas.ngcf),
    "ngcf-f": (lambda: NGCFConv(WIDTH, WIDTH, transform=False), formulas.ngcf),
    "pinsage mean": (lambda: PinSAGEConv(WIDTH, 6, pooling="mean"), formulas.pinsage),
    "pinsage max": (lambda: PinSAGEConv(WIDTH, 6, pooling="max"), formulas.pinsage),
    "simplex self attention": (lambda: SimpleXConv(WIDTH, "self_attention"), formulas.simplex),
}


def build(make):
    conv = make().double()
    for parameter in conv.parameters():
        torch.nn.init.normal_(parameter)  # biases too, which start at zero
    return conv


@pytest.fixture(params=MAIN)
def layer(request):
    make, formula = MAIN[request.param]
    return build(make), formula


def vectors(*counts):
    return [torch.randn(n, WIDTH, dtype=torch.float64, requires_grad=True) for n in counts]


def weighted_matrix(targets=5, sources=3):
    matrix = torch.rand(targets, sources, dtype=torch.float64) * (
        torch.rand(targets, sources) < 0.8
    )
    matrix[2] = 0
    return matrix


def edge_list(matrix, wrap=lambda edge_index: edge_index):
    target, source = matrix.nonzero()[torch.randperm(int(matrix.count_nonzero()))].T
    return wrap(torch.stack([source, target])), matrix[target, source]


def sparse_tensor(matrix):
    torch_sparse = pytest.importorskip("torch_sparse", reason="torch-sparse is not installed")
    return torch_sparse.SparseTensor.from_dense(matrix), None


FORMATS = {
    "edge_index": edge_list,
    "int32": lambda matrix: edge_list(matrix, torch.Tensor.int),
    "EdgeIndex": lambda matrix: edge_list(matrix, EdgeIndex),
    "csr": lambda matrix: (matrix.to_sparse_csr(), None),
    "csc": lambda matrix: (matrix.to_sparse_csc(), None),
    "coo": lambda matrix: (matrix.to_sparse_coo(), None),
    "SparseTensor": sparse_tensor,
    "csr and weights": lambda m: ((m > 0).double().to_sparse_csr(), m[m > 0]),
    "SparseTensor and weights": lambda m: (sparse_tensor(m)[0].set_value(None), m[m > 0]),
}


@pytest.mark.parametrize("name", MAIN | VARIANTS)
@given(mask=masks())
def test_any_unweighted_graph(name, mask):
    make, formula = (MAIN | VARIANTS)[name]
    conv, (targets, sources) = build(make), vectors(*mask.shape)
    got = conv((sources, targets), mask.nonzero().T.flip(0))
    expected = formula(conv, mask.double(), sources, targets)
    assert_same_with_gradients(got, expected, [sources, targets, *conv.parameters()])


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
def test_every_format_with_weights_and_after_deepcopy(layer, make):
    (conv, formula), matrix, x = layer, weighted_matrix(), tuple(vectors(3, 5))
    graph = make(matrix)
    for _ in range(2):  # the second call reuses the sorted graph
        assert_same_with_gradients(conv(x, *graph), formula(conv, matrix, *x), x)
        conv = copy.deepcopy(conv)


def test_a_lone_tensor_and_learnt_edge_weights(layer):
    (conv, formula), (x,) = layer, vectors(5)
    edge_index, weight = edge_list(weighted_matrix(5, 5))
    weight.requires_grad_()
    matrix = torch.zeros(5, 5, dtype=torch.float64).index_put(tuple(edge_index.flip(0)), weight)
    assert_same_with_gradients(
        conv(x, edge_index, weight), formula(conv, matrix, x, x), [x, weight]
    )


class Wrapped(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, edge_index, edge_weight)


@pytest.mark.parametrize("wrapper", ["HeteroConv", "to_hetero"])
def test_heterogeneous_wrappers(layer, wrapper):
    (conv, formula), matrix = layer, weighted_matrix()
    x = dict(zip(("reader", "book"), vectors(3, 5), strict=True))
    there, back = ("reader", "reads", "book"), ("book", "read_by", "reader")
    edge_index, weight = edge_list(matrix)
    graph, weights = {there: edge_index, back: edge_index.flip(0)}, {there: weight, back: weight}
    if wrapper == "HeteroConv":
        convs = {there: conv, back: copy.deepcopy(conv)}
        out = HeteroConv(convs)(x, graph, edge_weight_dict=weights)
    else:
        model = to_hetero(Wrapped(conv), (list(x), list(graph)))
        convs = {edge_type: model.conv["__".join(edge_type)] for edge_type in graph}
        out = model(x, graph, weights)
    torch.testing.assert_close(out["book"], formula(convs[there], matrix, x["reader"], x["book"]))
    torch.testing.assert_close(
        out["reader"], formula(convs[back], matrix.T, x["book"], x["reader"])
    )


@pytest.mark.parametrize("form", one_in(4, ["edge_index", "EdgeIndex", "csr", "SparseTensor"]))
def test_compile(layer, form):
    torch.compiler.reset()
    (conv, formula), matrix, x = layer, weighted_matrix(), tuple(vectors(3, 5))
    compiled = torch.compile(
        conv, fullgraph=form in ("edge_index", "EdgeIndex"), backend="aot_eager"
    )
    assert_same_with_gradients(compiled(x, *FORMATS[form](matrix)), formula(conv, matrix, *x), x)


@pytest.mark.parametrize("form", ["edge_index", "csr"])
def test_an_explainers_mask_silences_its_own_edge(layer, form):
    conv, (x,) = layer[0], vectors(3)
    edge_index = torch.tensor([[1, 2], [0, 1]])
    graph = (
        edge_index
        if form == "edge_index"
        else torch.diag(torch.ones(2), 1).double().to_sparse_csr()
    )
    before = conv(x, graph)
    set_masks(conv, torch.tensor([0.0, 1.0]), edge_index, apply_sigmoid=False)
    assert torch.isclose(conv(x, graph), before).all(1).tolist() == [False, True, True]
    clear_masks(conv)
    assert torch.equal(conv(x, graph), before)


def test_pygs_explainer_credits_only_edges_that_reach_the_node(layer):
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(
        Wrapped(layer[0].float()), GNNExplainer(3), "model", config, None, "object"
    )
    edge_index = torch.tensor([[1, 2, 3], [0, 0, 1]])
    explanation = explainer(torch.randn(4, WIDTH), edge_index, index=0)
    assert (explanation.edge_mask > 0).tolist() == [True, True, False]


@pytest.mark.parametrize("layer_class", [GraphSAGEConv, PinSAGEConv])
@pytest.mark.parametrize("in_channels", [(3, 7), -1, (-1, -1)])
def test_sides_of_different_widths(layer_class, in_channels):
    x, edge_index = (torch.randn(2, 3), torch.randn(4, 7)), torch.tensor([[0], [3]])
    assert layer_class(in_channels, 5)(x, edge_index).shape == (4, 5)


def test_attention_survives_huge_logits():
    conv, sources = SimpleXConv(WIDTH, "user_attention"), torch.randn(3, WIDTH)
    out = conv((sources, torch.full((1, WIDTH), 1e4)), torch.tensor([[0, 1, 2], [0, 0, 0]]))
    assert out.isfinite().all()


def test_what_a_layer_cannot_use_is_refused():
    x, edge_index = torch.ones(2, WIDTH), torch.tensor([[0], [1]])
    with pytest.raises(ValueError, match="no use for edge weights"):
        PinSAGEConv(WIDTH, WIDTH, pooling="max")(x, edge_index, torch.tensor([2.0]))
    with pytest.raises(ValueError, match="needs the targets' vectors"):
        NGCFConv(WIDTH, WIDTH)((x, None), edge_index)


def test_autocast(layer):
    conv, matrix = layer[0].float(), weighted_matrix().float()
    x, graph = (torch.randn(3, WIDTH), torch.randn(5, WIDTH)), edge_list(matrix)
    with torch.autocast("cpu", torch.bfloat16):
        lowered = conv(x, *graph)
    torch.testing.assert_close(lowered.float(), conv(x, *graph), atol=0.15, rtol=0.05)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("name", ["GraphSAGEConv", "NGCFConv", "PinSAGEConv"])
def test_a_linear_module_can_be_hooked_or_replaced(name):
    conv, called = getattr(layers, name)(8, 8), []
    x, edges = torch.randn(1100, 8), torch.randint(1100, (2, 3000))
    before = conv(x, edges)
    for key, lin in [(k, m) for k, m in conv.named_children() if k.startswith("lin")]:
        lin.register_forward_hook(lambda _, given, out: called.append(out.min() < 0))
        torch.testing.assert_close(conv(x, edges), before)
        setattr(conv, key, torch.nn.Sequential(lin))
        called.clear()
        torch.testing.assert_close(conv(x, edges), before)
        assert called
        assert all(called)  # it sees what comes before the activation
