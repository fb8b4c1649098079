"""One reading of every adjacency format that PyG has."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size, SparseTensor

from torchrec_gnn.ops import Edges, Pattern

# Sorting a graph costs more than propagating over it, so the result lives as long as the graph.
# It is kept here rather than on a layer, where it would be copied and saved with the weights.
_PATTERNS = WeakIdKeyDictionary()


def read_edges(
    x: Tensor | OptPairTensor, edge_index: Adj, edge_weight: OptTensor, size: Size
) -> Edges:
    """From a layer's arguments."""
    return edges_of(edge_index, edge_weight, _shape(x, edge_index, size))


def edges_of(edge_index: Adj, edge_weight: OptTensor, shape: tuple[int, int]) -> Edges:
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


def source_of(x: Tensor | OptPairTensor) -> Tensor:
    return x if isinstance(x, Tensor) else x[0]


def both_of(x: Tensor | OptPairTensor) -> tuple[Tensor, Tensor]:
    """(sources, targets), for a layer that reads the targets' own vectors too."""
    sources, targets = (x, x) if isinstance(x, Tensor) else x
    if targets is None:
        raise ValueError("this layer needs the targets' vectors: pass x=(x_src, x_dst)")
    return sources, targets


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
