"""A compressed sparse matrix times dense vectors, by way of `embedding_bag`.

On the CPU that is faster than PyTorch's own sparse product, and it takes any float type.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torchrec_gnn.ops.backend import array, kernels

MAX_TRANSPOSED_ENTRIES = 2**31 - 1


class Bags(NamedTuple):
    indptr: Tensor
    indices: Tensor
    values: Tensor

    @staticmethod
    def from_kernel(arrays: Iterable[np.ndarray]) -> Bags:
        return Bags(*map(torch.from_numpy, arrays))

    def times(self, x: Tensor) -> Tensor:
        if not len(self.indices):
            return x[:0].sum(0).repeat(len(self.indptr) - 1, 1)  # zeros that stay attached to `x`
        return F.embedding_bag(
            self.indices,
            x.contiguous(),
            self.indptr,
            mode="sum",
            per_sample_weights=self.values.to(x.dtype),
            include_last_offset=True,
        )

    def select_rows(self, rows: Tensor) -> Bags:
        """On the CPU only."""
        return Bags.from_kernel(kernels().select_rows(*map(array, (*self, rows))))

    def transposed(self, num_columns: int) -> Bags:
        """On the CPU only."""
        if len(self.indices) > MAX_TRANSPOSED_ENTRIES:
            raise MemoryError(f"a batch may touch at most {MAX_TRANSPOSED_ENTRIES:,} entries")
        # Each thread counts every column, which only pays if it has as many entries to place.
        threads = min(torch.get_num_threads(), 1 + len(self.indices) // max(1, num_columns))
        return Bags.from_kernel(kernels().transpose(*map(array, self), num_columns, threads))
