"""Each primitive beside its floor: the least of its work, as fast as any library here does it."""

import argparse
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from experiments.benchmarks import inputs
from experiments.benchmarks.timing import Row, race
from torchrec_gnn import ops
from torchrec_gnn.ops.search import TILE, has_fast_int8

ROWS, NEGATIVES, CACHED_ROWS = 512, 1500, 128

Case = tuple[Callable[[], object], str, Callable[[], object]]


def floors(options: argparse.Namespace) -> Iterator[Row]:
    for name, width in options.cases:
        pairs = inputs.graph(name, options).interactions
        for work, (ours, floor, theirs) in _cases(pairs, width).items():
            yield Row(work, f"{name}, {width}", floor, race(ours, theirs, options))


def _cases(pairs: ops.Pattern, width: int) -> dict[str, Case]:
    with pairs.row.device:
        users, items = (torch.randn(count, width) for count in pairs.shape)
        weight, index = torch.randn(width, width), torch.randint(len(items), (ROWS, NEGATIVES))
        matrix = ops.SparseMatrix(pairs, torch.rand(len(pairs)))
        even = torch.linspace(0, len(pairs), len(users) + 1).int()[:-1]
        everyone, cached = torch.arange(len(users)), (pairs.col % CACHED_ROWS).int()
    absent, generator = ops.AbsentColumns(pairs), torch.Generator(items.device)
    image, filters = (
        items.view(1, -1, 1, width).permute(0, 3, 1, 2),
        weight.view(width, width, 1, 1),
    )
    return {
        "Sparse product": (
            lambda: ops.spmm(matrix, items),
            "even rows, all reads cached",
            lambda: F.embedding_bag(
                cached, items, even, mode="sum", per_sample_weights=matrix.weight
            ),
        ),
        "Sampled scores": (
            lambda: ops.sampled_scores(users[:ROWS], items, index),
            "summing the same rows",
            lambda: F.embedding_bag(index, items, mode="sum"),
        ),
        "Filtered draws": (
            lambda: absent.draw(everyone[:ROWS], NEGATIVES, generator),
            "`randint`",
            lambda: torch.randint_like(index, len(items)),
        ),
        "Top 20": (
            lambda: ops.top_k(users, items, 20, pairs, everyone),
            "the products alone",
            lambda: _products(users, items),
        ),
        "Linear with ReLU": (
            lambda: ops.linear(items, weight, slope=0),
            "the product alone, by oneDNN",
            lambda: F.conv2d(image, filters),
        ),
        "Dropout": (lambda: ops.dropout(items, 0.1), "a copy", items.clone),
        "Unit vectors": (lambda: ops.unit(items), "a copy", items.clone),
    }


def _products(users: Tensor, items: Tensor) -> None:
    product: Callable[..., Tensor] = torch.mm
    if has_fast_int8() and users.is_cpu:
        users, items, product = users.to(torch.int8), items.to(torch.int8), torch._int_mm
    for block in users.split(TILE[0]):
        for tile in items.split(TILE[1]):
            product(block, tile.T)
