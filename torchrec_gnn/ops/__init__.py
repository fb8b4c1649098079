"""The primitives that speed lives in. Nothing here imports the rest of the package.

Each that runs at every step has one interface and a plain PyTorch back end for any device and type.
Large float32 work goes to a Numba kernel on the CPU, and sparse products to Triton on a GPU.
"""

from torchrec_gnn.ops.dense import Dropout, dropout, leaky_relu, linear, perturb
from torchrec_gnn.ops.draws import (
    AbsentColumns,
    WeightedColumns,
    draw_any,
    draw_below,
    draw_present,
)
from torchrec_gnn.ops.edges import Edges
from torchrec_gnn.ops.neighbors import most_overlapping, most_visited
from torchrec_gnn.ops.norms import add_decay, half_sum_of_squares, unit
from torchrec_gnn.ops.partition import log_partition
from torchrec_gnn.ops.product import spmm, spmm_and_take
from torchrec_gnn.ops.rows import distinct_ids, in_blocks, take
from torchrec_gnn.ops.scores import sampled_scores
from torchrec_gnn.ops.sparse import Pattern, SparseMatrix
from torchrec_gnn.ops.spectrum import chebyshev, leading_eigenvectors
from torchrec_gnn.ops.topk import TopK, top_k, top_k_of_scores

__all__ = [
    "AbsentColumns",
    "Dropout",
    "Edges",
    "Pattern",
    "SparseMatrix",
    "TopK",
    "WeightedColumns",
    "add_decay",
    "chebyshev",
    "distinct_ids",
    "draw_any",
    "draw_below",
    "draw_present",
    "dropout",
    "half_sum_of_squares",
    "in_blocks",
    "leading_eigenvectors",
    "leaky_relu",
    "linear",
    "log_partition",
    "most_overlapping",
    "most_visited",
    "perturb",
    "sampled_scores",
    "spmm",
    "spmm_and_take",
    "take",
    "top_k",
    "top_k_of_scores",
    "unit",
]
