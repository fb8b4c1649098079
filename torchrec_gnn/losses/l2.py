"""The three L2 terms in the papers' code. Their coefficients are not interchangeable."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Vectors
from torchrec_gnn.ops import half_sum_of_squares, take

L2Form = Literal["batch", "table", "norm"]


def batch_l2(vectors: Vectors) -> Tensor:
    """Half the mean over rows of |user|² + |positive|² + |negative|², before propagation.

    A row's negatives are averaged, so that the coefficient keeps its meaning at any number of them.
    """
    (users, items), batch = vectors.initial, vectors.local
    squares = items.square().sum(1)
    own = take(squares, batch.items)
    negatives, count = own[:, 1:].sum(1).mean(), batch.negatives.size(1)
    if batch.shared is not None:
        negatives, count = negatives + take(squares, batch.shared).sum(), count + len(batch.shared)
    rows = users[: len(batch)].square().sum(1) + own[:, 0]
    return (rows.mean() + negatives / count) / 2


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
    "table": table_l2,
    "norm": norm_l2,
}
