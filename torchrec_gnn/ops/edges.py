"""One direction of a graph, and its normalised matrices."""

from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.ops.backend import can_read
from torchrec_gnn.ops.sparse import Pattern, SparseMatrix


class Edges:
    """The edges of one direction: a targets × sources pattern, and their weights if any."""

    def __init__(self, pattern: Pattern, weight: Tensor | None = None) -> None:
        self.pattern, self.weight = pattern, weight

    @property
    def reversed(self) -> Edges:
        return Edges(self.pattern.transposed, self.weight)

    def target_degree(self, dtype: torch.dtype) -> Tensor:
        """[targets, 1]: the sum of the weights that each receives."""
        if self.weight is None and not torch.compiler.is_compiling():
            return self.pattern.row_lengths.to(dtype).unsqueeze(1)
        weight = self._exact_weight(dtype)
        degree = weight.new_zeros(self.pattern.shape[0]).index_add(0, self.pattern.row, weight)
        return degree.to(dtype).unsqueeze(1)

    def degree_powers(self, power: float, dtype: torch.dtype, added: int = 0) -> Tensor:
        """Of each target, and 0 where the degree is. It is kept, so the weights must not change."""

        def build() -> tuple[Tensor | None, Tensor]:
            degree = self.target_degree(torch.promote_types(dtype, torch.float32))[:, 0] + added
            return self.weight, torch.where(degree > 0, degree**power, 0).to(dtype)

        # Keeping the weights too keeps their id from being given to others.
        return self.pattern.memo(("powers", power, dtype, added, id(self.weight)), build)[1]

    def normalized(
        self, target: float, source: float, dtype: torch.dtype, added_degree: int = 0
    ) -> SparseMatrix:
        """Each weight divided by `target degree ** target` and `source degree ** source`."""
        weight, recipe = self.weight, (target, source, dtype, added_degree)
        if torch.compiler.is_compiling() or (weight is not None and not _can_compare(weight)):
            return SparseMatrix(self.pattern, self._normalize(*recipe))
        kept: dict[str, Any] = self.pattern.memo(("normalized", recipe, weight is None), dict)
        if not kept or (weight is not None and not torch.equal(weight, kept["weight"])):
            with torch.inference_mode(False):
                kept.update(  # both at once, as another thread may be reading
                    weight=None if weight is None else weight.clone(),
                    normalized=(self._normalize(*recipe), {}),
                )
        return SparseMatrix(self.pattern, *kept["normalized"])

    def _normalize(self, target: float, source: float, dtype: torch.dtype, added: int) -> Tensor:
        pattern = self.pattern
        scaled = weight = self._exact_weight(dtype)
        ends = (pattern.row, pattern.shape[0], target), (pattern.col, pattern.shape[1], source)
        for nodes, num_nodes, power in ends:
            if power:
                degree = weight.new_full((num_nodes,), added).index_add(0, nodes, weight)
                factor = degree.masked_fill(degree == 0, torch.inf).pow(-power)
                scaled = scaled * factor.index_select(0, nodes)
        return scaled.to(dtype, copy=scaled is self.weight)

    def _exact_weight(self, dtype: torch.dtype) -> Tensor:
        exact = torch.promote_types(dtype, torch.float32)  # half precision cannot count degrees
        if self.weight is None:
            return torch.ones_like(self.pattern.row, dtype=exact)
        return self.weight.to(exact)


def _can_compare(weight: Tensor) -> bool:
    """Learnt weights need a fresh autograd graph, and comparing on a GPU would stall it."""
    return can_read(weight) and not weight.requires_grad
