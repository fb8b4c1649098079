"""The self-supervised term of SGL, SimGCL and XSimGCL, which any loss can add."""

from typing import Literal

import torch
from torch import Tensor

from torchrec_gnn.batch import Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import log_partition, take, unit
from torchrec_gnn.options import Described, NonNegative, Positive, checked


class Contrast(Described):
    """InfoNCE on cosines: a node's two views should be closer than it is to other nodes.

    Args:
        weight: Of the users' mean term plus the positives'.
        against: The other nodes. With "batch", each of the batch's counts once, as a row and as a
            rival. With "all", every row counts, against all users or all items.
    """

    @checked
    def __init__(
        self,
        weight: NonNegative = 0.2,
        temperature: Positive = 0.2,
        against: Literal["batch", "all"] = "batch",
    ) -> None:
        self.weight, self.temperature, self.against = weight, temperature, against

    def __call__(self, vectors: Vectors) -> Tensor:
        if vectors.views is None:
            raise InputError("loss.contrast needs a model with two views: sgl, simgcl or xsimgcl")
        nodes = vectors.batch.users, vectors.batch.positives
        users, items = map(self._term, *vectors.views(self.against == "all"), nodes)
        return self.weight * (users + items)

    def _term(self, first: Tensor, second: Tensor, nodes: Tensor) -> Tensor:
        queries, keys = unit(first, 1 / self.temperature), unit(second)
        if self.against == "all":
            own, counted = take(keys, nodes), keys.new_ones(len(keys), dtype=torch.bool)
            weights = keys.new_full(nodes.shape, 1 / len(nodes))
        else:
            own, counted = keys, _is_first(nodes)
            weights = counted.to(keys.dtype) / counted.sum()
        return log_partition(queries, keys, weights, counted) - (queries * own).sum(1) @ weights


def _is_first(nodes: Tensor) -> Tensor:
    ordered, order = nodes.sort(stable=True)
    starts = ordered.diff(prepend=ordered[:1] - 1) > 0
    return torch.empty_like(starts).scatter_(0, order, starts)
