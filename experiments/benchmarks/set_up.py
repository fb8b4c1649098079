"""What a run does once: parsing, normalising, UltraGCN's neighbours and PinSAGE's walks."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import scripts
from experiments.benchmarks.plain.graph_models import joint_edges, symmetric_matrix
from experiments.benchmarks.timing import Row, race
from torchrec_gnn.data import read_splits
from torchrec_gnn.losses.ultragcn import similar_rows
from torchrec_gnn.ops import Edges, Pattern, most_visited

NEIGHBORS, WALKS, HOPS, STOP = 10, 200, 2, 0.5
BLOCK_SCORES = 2**24


def normalize(pairs: Pattern) -> list[Tensor]:
    matrix = Edges(pairs).normalized(0.5, 0.5, torch.float32)
    return [matrix.values, matrix.transposed.values]


def plain_neighbors(pairs: Pattern) -> list[Tensor]:
    """The top of each row of the item-item matrix, in blocks of rows."""
    ends = pairs.col.cpu().numpy(), pairs.row.cpu().numpy()
    items = csr_array((np.ones(len(pairs), np.float32), ends), pairs.shape[::-1])
    users = items.T.tocsr()
    scale = torch.from_numpy(items @ users.sum(1) + 1).rsqrt()
    size = max(1, BLOCK_SCORES // pairs.shape[1])
    blocks = (items[start : start + size] @ users for start in range(0, pairs.shape[1], size))
    return [(torch.from_numpy(block.toarray()) * scale).topk(NEIGHBORS).indices for block in blocks]


def plain_walks(pairs: Pattern) -> Tensor:
    """All walks at once, then their visits counted by sorting."""
    size, sides = pairs.shape[1], (pairs.transposed, pairs)
    here = start = sides[0].row_lengths.nonzero()[:, 0].repeat_interleave(WALKS)
    visits = []
    for _ in range(HOPS):
        for side in sides:
            offset = torch.rand(len(here), device=here.device) * side.row_lengths[here]
            here = side.compressed.indices[side.compressed.indptr[here] + offset.long()].long()
        visits.append((start * size + here)[start != here])
        goes_on = torch.rand(len(here), device=here.device) >= STOP
        start, here = start[goes_on], here[goes_on]
    keys, counts = torch.cat(visits).unique(return_counts=True)
    keys = keys[(keys // size * WALKS * HOPS - counts).argsort()]
    rank = torch.arange(len(keys), device=keys.device) - torch.searchsorted(
        keys // size, keys // size
    )
    return keys[rank < NEIGHBORS]


def set_up(options: argparse.Namespace) -> Iterator[Row]:
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            inputs.write_splits(name, options, Path(folder))
            yield from _on(name, Path(folder), options)


def _on(name: str, folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    known = inputs.graph(name, options).interactions

    def pairs() -> Pattern:
        return Pattern(known.row, known.col, known.shape)

    cases: dict[str, tuple[Callable[[], object], str, Callable[[], object]]] = {
        "Parse split files": (
            lambda: read_splits(folder, holdout=0, cache=False),
            "plain Python",
            lambda: scripts.parse(folder),
        ),
        "Normalise": (
            lambda: normalize(pairs()),
            "`gcn_norm` to CSR",
            lambda: symmetric_matrix(joint_edges(known), sum(known.shape)),
        ),
        "UltraGCN's neighbours": (
            lambda: similar_rows(pairs().transposed, NEIGHBORS),
            "SciPy, in blocks",
            lambda: plain_neighbors(known),
        ),
        "PinSAGE's walks": (
            lambda: most_visited(pairs().transposed, NEIGHBORS, WALKS, HOPS, STOP),
            "plain PyTorch",
            lambda: plain_walks(pairs()),
        ),
    }
    for work, (ours, peer_name, peer) in cases.items():
        yield Row(work, name, peer_name, race(ours, peer, options))
