"""The three L2 terms in the papers' code. Their coefficients are not interchangeable."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Vectors
from torchrec_gnn.ops import take

L2Form = Literal["batch", "table", "norm"]


def batch_l2(vectors: Vectors) -> Tensor:
    """Half the mean over rows of |user|² + |positive|² + |negative|², before propagation.

    A row's negatives are averaged, so that the coefficient keeps its meaning at any number of them.
    """
    users, items = vectors.initial
    batch, squares = vectors.local, items.square().sum(1)
    total = users.square().sum(1).mean() + take(squares, batch.positives).mean()
    return (total + take(squares, batch.negatives).mean()) / 2


def table_l2(vectors: Vectors) -> Tensor:
    """Half the sum of squares of the whole tables."""
    return torch.stack([table.square().sum() for table in vectors.tables]).sum() / 2


def norm_l2(vectors: Vectors) -> Tensor:
    """The unsquared Frobenius norms of the final user and positive vectors, over the rows."""
    users, items = vectors.final
    positives = take(items, vectors.local.positives)
    return (torch.linalg.norm(users) + torch.linalg.norm(positives)) / len(users)


L2_FORMS: dict[str, Callable[[Vectors], Tensor]] = {
    "batch": batch_l2,
    "table": table_l2,
    "norm": norm_l2,
}
