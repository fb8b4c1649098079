"""The L2 terms in the papers' code. Their coefficients are not interchangeable."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Vectors
from torchrec_gnn.ops import half_sum_of_squares, take

L2Form = Literal["batch", "batch_sum", "layers", "table", "norm"]


def batch_l2(vectors: Vectors, averaged: bool = True) -> Tensor:
    """Half the mean over rows of |user|² + |positive|² + |negative|², before propagation.

    With a row's negatives `averaged`, the coefficient keeps its meaning at any number of them.
    """
    (users, items), batch = vectors.initial, vectors.local
    squares = items.square().sum(1)
    own = take(squares, batch.items)
    negatives, count = own[:, 1:].sum(1).mean(), batch.negatives.size(1)
    if batch.shared is not None:
        negatives, count = negatives + take(squares, batch.shared).sum(), count + len(batch.shared)
    rows = users[: len(batch)].square().sum(1) + own[:, 0]
    return (rows.mean() + negatives / (count if averaged else 1)) / 2


def layers_l2(vectors: Vectors) -> Tensor:
    """Half the mean over rows of |user|² + |positive|², summed over the layers."""
    layers, batch = vectors.layers[0] if vectors.layers else [vectors.initial], vectors.local
    rows = [part for u, i in layers for part in (u[: len(batch)], take(i, batch.positives))]
    return half_sum_of_squares(torch.cat(rows)) / len(batch)


def table_l2(vectors: Vectors) -> Tensor:
    """Half the sum of squares of the whole tables."""
    return torch.stack([half_sum_of_squares(table) for table in vectors.tables]).sum()


def norm_l2(vectors: Vectors) -> Tensor:
    """The unsquared Frobenius norms of the final user and positive vectors, over the rows."""
    (users, items), batch = vectors.final, vectors.local
    norms = torch.linalg.norm(users[: len(batch)]), torch.linalg.norm(take(items, batch.positives))
    return (norms[0] + norms[1]) / len(batch)


L2_FORMS: dict[str, Callable[[Vectors], Tensor]] = {
    "batch": batch_l2,
    "batch_sum": partial(batch_l2, averaged=False),
    "layers": layers_l2,
    "table": table_l2,
    "norm": norm_l2,
}
