"""One reading of every adjacency format that PyG has."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size, SparseTensor

from torchrec_gnn.ops import Pattern, SparseMatrix
from torchrec_gnn.ops.backend import can_read

# Sorting a graph costs more than propagating over it, so the result lives as long as the graph.
# It is kept here rather than on a layer, where it would be copied and saved with the weights.
_PATTERNS = WeakIdKeyDictionary()


class Edges:
    """The edges of one direction: a targets × sources pattern, and their weights if any."""

    def __init__(self, pattern: Pattern, weight: Tensor | None = None) -> None:
        self.pattern, self.weight = pattern, weight

    @staticmethod
    def read(
        x: Tensor | OptPairTensor, edge_index: Adj, edge_weight: OptTensor, size: Size
    ) -> Edges:
        """From a layer's arguments."""
        return Edges.of(edge_index, edge_weight, _shape(x, edge_index, size))

    @staticmethod
    def of(edge_index: Adj, edge_weight: OptTensor, shape: tuple[int, int]) -> Edges:
        """From a graph between `shape[0]` targets and `shape[1]` sources."""
        if torch.compiler.is_compiling():
            pattern = _pattern(edge_index, shape)
        else:
            pattern = _kept_pattern(edge_index, shape)
        weight = _stored_weight(edge_index)
        if edge_weight is not None:
            if edge_weight.shape != (len(pattern),):
                raise ValueError(
                    f"edge_weight has shape {tuple(edge_weight.shape)}, "
                    f"but there are {len(pattern)} edges"
                )
            weight = edge_weight if weight is None else weight * edge_weight
        return Edges(pattern, weight)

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
                kept["weight"] = None if weight is None else weight.clone()
                kept["normalized"] = self._normalize(*recipe), {}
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


def source_of(x: Tensor | OptPairTensor) -> Tensor:
    return x if isinstance(x, Tensor) else x[0]


def both_of(x: Tensor | OptPairTensor) -> tuple[Tensor, Tensor]:
    """(sources, targets), for a layer that reads the targets' own vectors too."""
    sources, targets = (x, x) if isinstance(x, Tensor) else x
    if targets is None:
        raise ValueError("this layer needs the targets' vectors: pass x=(x_src, x_dst)")
    return sources, targets


def _can_compare(weight: Tensor) -> bool:
    """Learnt weights need a fresh autograd graph, and comparing on a GPU would stall it."""
    return can_read(weight) and not weight.requires_grad


def _is_adjacency(edge_index: Adj) -> bool:
    return isinstance(edge_index, SparseTensor) or edge_index.layout != torch.strided


def _shape(x: Tensor | OptPairTensor, edge_index: Adj, size: Size) -> tuple[int, int]:
    """(targets, sources). Whatever states a count must agree with the rest."""
    pair = (x, None) if isinstance(x, Tensor) else x
    stated: list[Any] = [
        tuple(None if side is None else side.size(-2) for side in pair),
        size or (None, None),
    ]
    if _is_adjacency(edge_index):
        stated.append((edge_index.size(1), edge_index.size(0)))
    elif isinstance(edge_index, EdgeIndex):
        stated.append(edge_index.sparse_size())
    sources, targets = (
        [counts[end] for counts in stated if counts[end] is not None] for end in (0, 1)
    )
    for name, counts in ("source", sources), ("target", targets):
        if any(count != counts[0] for count in counts):
            raise ValueError(
                f"x, size and the graph disagree on the number of {name} nodes: {counts}. "
                "A sparse adjacency matrix is [targets, sources]."
            )
    return (targets or sources)[0], sources[0]


def _pattern(edge_index: Adj, shape: tuple[int, int]) -> Pattern:
    if isinstance(edge_index, SparseTensor):
        target, source, _ = edge_index.coo()
    elif _is_adjacency(edge_index):
        target, source = _indices(edge_index)
    elif edge_index.dim() != 2 or edge_index.size(0) != 2 or edge_index.is_floating_point():
        raise ValueError(
            f"edge_index must be integers of shape [2, edges], "
            f"got {edge_index.dtype} of shape {list(edge_index.shape)}"
        )
    else:
        plain = edge_index.as_tensor() if isinstance(edge_index, EdgeIndex) else edge_index
        # A view would follow later edits, and keep its base from ever leaving `_PATTERNS`.
        source, target = plain.to(torch.long, copy=True)
    return Pattern(target, source, shape)


def _checked_pattern(edge_index: Adj, shape: tuple[int, int]) -> Pattern:
    pattern = _pattern(edge_index, shape)
    pattern.check_bounds()
    return pattern


def _kept_pattern(edge_index: Adj, shape: tuple[int, int]) -> Pattern:
    # Editing a tensor in place raises its version. A SparseTensor's indices never change.
    if isinstance(edge_index, SparseTensor):
        key, version = edge_index.storage, 0
    elif edge_index.is_inference():
        return _checked_pattern(edge_index, shape)
    else:
        key, version = edge_index, edge_index._version
    stamp, pattern = _PATTERNS.get(key, (None, None))
    if stamp != (version, shape):
        with torch.inference_mode(False):
            pattern = _checked_pattern(edge_index, shape)
        _PATTERNS[key] = (version, shape), pattern
    return pattern


def _stored_weight(edge_index: Adj) -> Tensor | None:
    """The values of an adjacency matrix, in the order of `_pattern`."""
    if isinstance(edge_index, SparseTensor):
        return edge_index.storage.value()
    return _values(edge_index) if _is_adjacency(edge_index) else None


# The compiler can trace neither a sparse tensor nor a view of one, hence the copies.
@torch.compiler.disable
def _indices(adjacency: Tensor) -> Tensor:
    return _as_coo(adjacency.detach()).indices().clone()


@torch.compiler.disable
def _values(adjacency: Tensor) -> Tensor:
    is_csr = adjacency.layout == torch.sparse_csr
    return (adjacency if is_csr else _as_coo(adjacency)).values().clone()


def _as_coo(adjacency: Tensor) -> Tensor:
    coo = adjacency.to_sparse_coo()
    return coo if adjacency.layout == torch.sparse_csr else coo.coalesce()
