"""Numba kernels for the CPU, compiled on first use and cached on disk.

They trust their indices. With the same number of threads, they give the same result.
"""

from torchrec_gnn.ops.kernels.adam import adam_rows
from torchrec_gnn.ops.kernels.compiling import follow_torch_threads
from torchrec_gnn.ops.kernels.dots import inverse_lengths, sampled_dots, sampled_dots_backward
from torchrec_gnn.ops.kernels.draws import draw_absent, draw_uniform, search_rows
from torchrec_gnn.ops.kernels.entries import select_rows, transpose
from torchrec_gnn.ops.kernels.heaps import push_tile, quantize, search_alone, sort_heaps
from torchrec_gnn.ops.kernels.linear import linear_backward, linear_forward
from torchrec_gnn.ops.kernels.neighbors import tally_shared_columns, tally_walks
from torchrec_gnn.ops.kernels.rows import (
    add_decay,
    add_noise,
    add_rows,
    drop_out,
    drop_out_rows,
    look_up,
    unit_rows,
    unit_rows_backward,
)

__all__ = [
    "adam_rows",
    "add_decay",
    "add_noise",
    "add_rows",
    "draw_absent",
    "draw_uniform",
    "drop_out",
    "drop_out_rows",
    "follow_torch_threads",
    "inverse_lengths",
    "linear_backward",
    "linear_forward",
    "look_up",
    "push_tile",
    "quantize",
    "sampled_dots",
    "sampled_dots_backward",
    "search_alone",
    "search_rows",
    "select_rows",
    "sort_heaps",
    "tally_shared_columns",
    "tally_walks",
    "transpose",
    "unit_rows",
    "unit_rows_backward",
]
