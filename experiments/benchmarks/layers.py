"""Each layer's forward and backward pass on a reused graph, as an outside project would call it.

Ours gets a plain `edge_index`, and the peer a CSR matrix that is normalised already.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch_geometric.nn import LGConv

from experiments.benchmarks import inputs
from experiments.benchmarks.plain.base import linear
from experiments.benchmarks.plain.graph_models import (
    joint_edges,
    mean_matrix,
    ngcf_layer,
    sage_layer,
    symmetric_matrix,
)
from experiments.benchmarks.plain.pinsage import pinsage_layer
from experiments.benchmarks.timing import Row, race
from torchrec_gnn import nn

Layer = Callable[[Tensor], Tensor]


def contenders(edges: Tensor, num_nodes: int, width: int) -> dict[str, tuple[Layer, Layer]]:
    propagate, symmetric = LGConv(normalize=False), symmetric_matrix(edges, num_nodes)
    mean, looped = (mean_matrix(edges, num_nodes, loops) for loops in (False, True))
    layers: list = [
        nn.LightGCNConv(),
        nn.NGCFConv(width, width),
        nn.GraphSAGEConv(width, width),
        nn.SimpleXConv(width),
        nn.PinSAGEConv(width, width),
    ]
    _, ngcf, sage, simplex, pinsage = (layer.to(edges.device) for layer in layers)
    peers: list[Layer] = [
        lambda x: propagate(x, symmetric),
        lambda x: ngcf_layer(ngcf, propagate(x, looped), x),
        lambda x: sage_layer(sage, propagate(x, mean), x),
        lambda x: torch.lerp(linear(simplex.lin, propagate(x, mean)), x, simplex.gate),
        lambda x: pinsage_layer(pinsage, lambda h: propagate(h, mean), x, x),
    ]
    return {
        type(layer).__name__: (partial(layer, edge_index=edges), peer)
        for layer, peer in zip(layers, peers, strict=True)
    }


def layers(options: argparse.Namespace) -> Iterator[Row]:
    for name, width in options.cases:
        pairs = inputs.graph(name, options).interactions
        x, grad = torch.randn(2, sum(pairs.shape), width, device=options.device)
        for layer, (ours, peer) in contenders(joint_edges(pairs), len(x), width).items():
            times = race(
                partial(_both_passes, ours, x, grad), partial(_both_passes, peer, x, grad), options
            )
            yield Row(f"`{layer}`", f"{name}, {width}", "`LGConv` on CSR", times)


def _both_passes(layer: Layer, x: Tensor, grad: Tensor) -> None:
    layer(x.detach().requires_grad_()).backward(grad)
