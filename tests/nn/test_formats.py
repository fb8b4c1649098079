"""Every adjacency format gives the dense formula's answer."""

import copy

import pytest
import torch
from torch_geometric import EdgeIndex

from tests.helpers import assert_same_with_gradients, normalized
from torchrec_gnn.nn import LightGCNConv


def sparse_tensor(matrix):
    torch_sparse = pytest.importorskip("torch_sparse", reason="torch-sparse is not installed")
    return torch_sparse.SparseTensor.from_dense(matrix), None


def edge_list(matrix, wrap=lambda edge_index: edge_index):
    target, source = matrix.nonzero()[torch.randperm(int(matrix.count_nonzero()))].T
    return wrap(torch.stack([source, target])), matrix[target, source]


FORMATS = {
    "edge_index": edge_list,
    "int32": lambda matrix: edge_list(matrix, torch.Tensor.int),
    "EdgeIndex": lambda matrix: edge_list(matrix, EdgeIndex),
    "csr": lambda matrix: (matrix.to_sparse_csr(), None),
    "csc": lambda matrix: (matrix.to_sparse_csc(), None),
    "coo": lambda matrix: (matrix.to_sparse_coo(), None),
    "SparseTensor": sparse_tensor,
}


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
def test_weighted_bipartite_graph(make):
    matrix = torch.rand(5, 3, dtype=torch.float64) * (torch.rand(5, 3) < 0.7)
    matrix[2] = 0
    x = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    conv, graph = LightGCNConv(), make(matrix)
    for _ in range(2):  # the second call reuses the sorted graph
        got = conv((x, torch.empty(5, 0)), *graph)
        assert_same_with_gradients(got, normalized(matrix) @ x, [x])
        conv = copy.deepcopy(conv)
