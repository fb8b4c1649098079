"""The base of the models that are computed from the graph in one go, and have no vectors."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from torchrec_gnn.batch import Request, Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import GraphRecommender, Scorer, check_num_items
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern, SparseMatrix, TopK, in_blocks, top_k_of_scores
from torchrec_gnn.options import Count, checked

MAX_BLOCK_SCORES = 2**24


class TrainingFree(GraphRecommender):
    """Scores every item from a history. A subclass implements `scores`, and usually `start_from`,
    which fits its buffers to a graph. Both must be given the same graph.
    """

    has_vectors = False

    @checked
    def __init__(self, num_items: Count) -> None:
        super().__init__()
        self.num_items = num_items

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        """[histories, items], as a new tensor."""
        raise NotImplementedError

    def scorer(self, graph: Graph) -> Scorer:
        return partial(self.scores, graph)

    def top_k(self, graph: Graph, users: Tensor, k: int, seen: Pattern) -> TopK:
        """The best items for these users of the graph, outside their rows of `seen`."""
        return top_k_by_history(self.scorer(graph), graph.to_users, users, k, seen)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        raise InputError(f"{type(self).__name__} scores items from a history, and has no vectors")

    def check(self, graph: Graph) -> None:
        check_num_items(self, graph)


class Popularity(TrainingFree):
    """Everyone gets the items with the most training pairs, or the most weight."""

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        return graph.to_items.target_degree(histories.weight.dtype).T.repeat(histories.shape[0], 1)


def top_k_by_history(scorer: Scorer, histories: Edges, rows: Tensor, k: int, seen: Pattern) -> TopK:
    def best(own: SparseMatrix, own_rows: Tensor) -> TopK:
        return top_k_of_scores(scorer(own), k, seen, own_rows)

    return TopK(*by_blocks_of(histories, rows, best, rows))


@torch.no_grad()
def by_blocks_of(
    histories: Edges, rows: Tensor, work: Callable, given: Tensor, users: int = 0
) -> list[Tensor]:
    """`work` on these rows of `histories` and their part of `given`, few enough at a time to hold
    a number for every item, or every user of a graph that has so many `users`.
    """
    size = max(1, MAX_BLOCK_SCORES // max(*histories.pattern.shape, users))
    size = 1 << size.bit_length() - 1
    return in_blocks(lambda own, part: work(rows_of(histories, own), part), size, rows, given)


def rows_of(edges: Edges, rows: Tensor) -> SparseMatrix:
    owner, entry = edges.pattern.entries_of(rows)
    _, columns, order = edges.pattern.compressed
    weight = torch.ones_like(owner) if edges.weight is None else edges.weight[order[entry]]
    pattern = Pattern.of_rows(owner, columns[entry].long(), (len(rows), edges.pattern.shape[1]))
    return SparseMatrix(pattern, weight.to(torch.get_default_dtype()))


def as_columns(histories: SparseMatrix) -> Tensor:
    """Dense, [items, histories]."""
    pattern, weight = histories.pattern, histories.weight
    dense = weight.new_zeros(pattern.shape[::-1])
    return dense.index_put_((pattern.col, pattern.row), weight, accumulate=True)
