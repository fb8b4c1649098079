"""Sparse item features."""

import torch
from torch import Tensor


def sparse(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    entries = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(entries, values, shape, check_invariants=True).coalesce()


def tf_idf(counts: Tensor) -> Tensor:
    rows, words = counts.indices()
    rarity = (len(counts) / torch.bincount(words)).log()
    return sparse(rows, words, (1 + counts.values().log()) * rarity[words], counts.shape)
