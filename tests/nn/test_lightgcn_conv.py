import gc
import weakref

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import LGConv
from torch_geometric.utils import to_undirected

from tests.helpers import POWERS, assert_same_with_gradients, masks, normalized
from torchrec_gnn.nn import LightGCNConv, edges


def test_hand_worked_bipartite_graph():
    # User 0 has items 0 and 1, user 1 has item 1, and item 2 has no user.
    edge_index = torch.tensor([[0, 0, 1], [0, 1, 1]])
    out = LightGCNConv()((torch.tensor([[2.0], [4.0]]), torch.zeros(3, 1)), edge_index)
    assert out.flatten().tolist() == pytest.approx([2 / 2**0.5, 2 / 2 + 4 / 2**0.5, 0])


@given(masks(), st.sampled_from(list(POWERS)))
def test_normalisations_equal_the_dense_formula(mask, normalization):
    x = torch.randn(mask.size(1), 3, dtype=torch.float64, requires_grad=True)
    got = LightGCNConv(normalization)(x, mask.nonzero().T.flip(0), size=(len(x), len(mask)))
    assert_same_with_gradients(got, normalized(mask.double(), normalization) @ x, [x])


def test_equals_pyg_on_an_undirected_graph():
    edge_index, x = to_undirected(torch.randint(9, (2, 20))), torch.randn(9, 4)
    torch.testing.assert_close(LightGCNConv()(x, edge_index), LGConv()(x, edge_index))


def test_no_normalisation_sums_the_weights_as_given():
    out = LightGCNConv(None)(torch.ones(2, 1), torch.tensor([[0, 1], [1, 1]]), torch.tensor([2, 3]))
    assert out.tolist() == [[0], [5]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_counts_high_degrees(dtype):
    edge_index = torch.stack([torch.arange(4096), torch.zeros(4096, dtype=torch.long)])
    out = LightGCNConv("l1_left")(torch.ones(4096, 8, dtype=dtype), edge_index, size=(4096, 1))
    assert out.dtype == dtype
    assert out.float().mean() == pytest.approx(1, abs=0.02)


def test_edits_to_a_reused_graph_are_seen():
    conv, x = LightGCNConv(None), torch.tensor([[1.0], [10.0]])
    edge_index, weight = torch.tensor([[0], [1]]), torch.ones(1)
    assert conv(x, edge_index, weight).tolist() == [[0], [1]]
    weight.numpy()[0] = 2
    assert conv(x, edge_index, weight).tolist() == [[0], [2]]
    edge_index[0, 0] = 1
    assert conv(x, edge_index, weight).tolist() == [[0], [20]]
    assert conv(x, edge_index).tolist() == [[0], [10]]


def test_a_graph_first_seen_in_inference_mode_still_trains():
    conv, edge_index = LightGCNConv(), torch.tensor([[0, 1], [1, 0]])
    x = torch.ones(2, 1, requires_grad=True)
    with torch.inference_mode():
        conv(x, edge_index)
        assert conv(x, edge_index.clone()).tolist() == [[1], [1]]
    conv(x, edge_index).sum().backward()
    assert x.grad.tolist() == [[1], [1]]


def test_a_dropped_graph_is_freed_at_once():
    edge_index, x = torch.tensor([[0, 1], [1, 0]]), torch.ones(2, 1, requires_grad=True)
    gc.disable()
    try:
        LightGCNConv()(x, edge_index).sum().backward()
        kept = weakref.ref(edges.edges_of(edge_index, None, (2, 2)).pattern.compressed.indices)
        assert kept() is not None
        del edge_index
        assert kept() is None
    finally:
        gc.enable()


def test_hooks_and_subclasses_see_the_messages():
    class Doubling(LightGCNConv):
        def message(self, x_j, edge_weight):
            return 2 * x_j

    x, edge_index = torch.tensor([[1.0], [3.0]]), torch.tensor([[0, 1], [1, 0]])
    assert Doubling()(x, edge_index).tolist() == [[6], [2]]
    conv = LightGCNConv()
    conv.register_message_forward_hook(lambda module, inputs, messages: -messages)
    assert conv(x, edge_index).tolist() == [[-3], [-1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edge_index": torch.zeros(3, 2, dtype=torch.long)}, r"shape \[2, edges\]"),
        ({"edge_weight": torch.ones(5)}, "there are 1 edges"),
        ({"size": (3, 2)}, "number of source nodes"),
        ({"edge_index": torch.tensor([[0], [7]])}, "7 is outside"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, IndexError), match=message):
        LightGCNConv()(torch.ones(2, 1), **{"edge_index": torch.tensor([[0], [1]]), **arguments})


def test_an_edit_between_the_two_passes_does_not_reach_the_gradient():
    edge_index, x = torch.tensor([[0, 1], [1, 1]]), torch.ones(3, 1, requires_grad=True)
    out = LightGCNConv(None)(x, edge_index)
    edge_index[0] = 2
    out.sum().backward()
    assert x.grad.tolist() == [[1], [1], [0]]
