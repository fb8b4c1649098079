"""Numba kernels for the CPU, compiled on first use and cached on disk.

They trust their indices, and their results do not depend on the number of threads.
"""

import numba
import torch

from torchrec_gnn.ops.kernels.dots import sampled_dots
from torchrec_gnn.ops.kernels.draws import search_rows
from torchrec_gnn.ops.kernels.entries import nonzero_entries, select_rows, transpose
from torchrec_gnn.ops.kernels.heaps import push_tile, quantize, search_alone, sort_heaps
from torchrec_gnn.ops.kernels.neighbors import tally_shared_columns, tally_walks

__all__ = [
    "follow_torch_threads",
    "nonzero_entries",
    "push_tile",
    "quantize",
    "sampled_dots",
    "search_alone",
    "search_rows",
    "select_rows",
    "sort_heaps",
    "tally_shared_columns",
    "tally_walks",
    "transpose",
]


def follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    # The two share an OpenMP runtime, whose thread count Numba overwrites when it starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
