from torchrec_gnn.batch import Request, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.models.base import TableRecommender


class MF(TableRecommender):
    """Matrix factorisation: the tables are the final vectors, and the graph is not read."""

    def encode(self, graph: Graph, request: Request) -> Vectors:
        rows = self.lookup(request)
        return Vectors(request, final=rows, initial=rows, tables=self.tables)
