"""The base of the models that are computed from the graph in one go, and have no vectors."""

from functools import partial

from torch import Tensor

from torchrec_gnn.batch import Request, Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import Scorer, top_k_by_history
from torchrec_gnn.models.base import GraphRecommender, check_num_items
from torchrec_gnn.ops import Pattern, SparseMatrix, TopK
from torchrec_gnn.options import Count, checked


class TrainingFree(GraphRecommender):
    """Scores every item from a history. A subclass implements `scores`, and usually `start_from`,
    which fits its buffers to a graph. Both must be given the same graph.
    """

    has_vectors = False
    is_linear = False
    """Whether a score is a constant plus a weighted sum over the history, so that it can be
    explained by each item's share of it."""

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

    is_linear = True

    def scores(self, graph: Graph, histories: SparseMatrix) -> Tensor:
        return graph.to_items.target_degree(histories.weight.dtype).T.repeat(histories.shape[0], 1)
