from typing import ClassVar, Literal

from torch import Tensor, nn
from torch_geometric.data import HeteroData

from torchrec_gnn.batch import Batch, Pair, Request, Vectors
from torchrec_gnn.errors import InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import Scorer
from torchrec_gnn.nn.base import WeightedSumPassing
from torchrec_gnn.ops import Edges, Pattern, take
from torchrec_gnn.options import Count, Described, Positive, checked

Init = Literal["xavier"] | Positive


class GraphRecommender(WeightedSumPassing, Described):
    """The base of every model. A subclass implements `encode`."""

    num_items: int | None = None
    """What it was built for. This tells users from items in a graph whose type names do not."""
    has_vectors = True
    vectors_per_node = 0
    """How many a step holds for each node that it propagates to, for the estimate of memory."""
    vectors_to_embed = 0
    """The same while it embeds all nodes, beyond its weights."""
    own_columns = 0
    """How many last columns of an item's vector are terms of its own, and say nothing of kind."""
    embeds_new_items = False
    """Whether an item without training pairs gets a meaningful vector."""
    redraws_graph = False
    """Whether it propagates over other edges in each epoch, so that no CUDA graph outlasts one."""
    rows: ClassVar[dict[str, Literal["user", "item", "feature"]]] = {
        "user_embedding.weight": "user",
        "item_embedding.weight": "item",
    }
    """The parameters that have a row for each of something, which a warm start matches by id."""
    fitted: ClassVar[tuple[str, ...]] = ()
    """The buffers that belong to one run's data, which a warm start leaves behind."""

    def forward(
        self, data: HeteroData | Graph, batch: Batch | None = None
    ) -> dict[str, Tensor] | Vectors:
        """`{"user": z, "item": z}` for all nodes or, given a batch, just what that needs.

        A model with biases adds "item_bias", to be added to each item's scores when ranking.
        """
        graph = Graph.of(data, num_items=self.num_items)
        self.check(graph)
        if batch is not None:
            return self.encode(graph, batch.request(graph.num_items))
        vectors = self.encode(graph, Request())
        bias = {} if vectors.bias is None else {"item_bias": vectors.bias.item}
        return vectors.final._asdict() | bias

    def reset_parameters(self) -> None:
        reset_submodules(self)

    def encode(self, graph: Graph, request: Request) -> Vectors:
        """The vectors of the requested users and items."""
        raise NotImplementedError

    def check(self, graph: Graph) -> None:
        """Raises `InputError` if the model cannot run on this graph."""

    def start_from(self, graph: Graph) -> None:
        """Sets any starting weights that depend on the data. Follows `reset_parameters`."""

    def finish(self, graph: Graph) -> None:
        """Sets any buffers that follow from the trained weights."""

    def tune(self, graph: Graph, held_out: Pattern) -> dict[str, Tensor]:
        """Follows `finish`. Values for any buffers that are chosen on these held-out pairs."""
        return {}

    @property
    def ranks_by_vectors(self) -> bool:
        """If not, it ranks by its `scorer`."""
        return self.has_vectors

    def scorer(self, graph: Graph) -> Scorer:
        raise NotImplementedError

    def pool_history(self, items: Tensor, history: Edges) -> Tensor:
        """The model's own message step: each user as the mean of their items' vectors."""
        return self.send(history.normalized(1, 0, items.dtype), items)[0]

    __repr__ = nn.Module.__repr__


class TableRecommender(GraphRecommender):
    """A model that learns a vector for each user and item.

    Args:
        embedding_dim: The width of the vectors.
        init: The standard deviation of a normal start, or "xavier" for Xavier uniform.
    """

    @checked
    def __init__(
        self,
        num_users: Count,
        num_items: Count,
        embedding_dim: Count = 64,
        init: Init = "xavier",
    ) -> None:
        super().__init__()
        self.num_items, self.init = num_items, init
        self.user_embedding = nn.Embedding(num_users, embedding_dim)
        self.item_embedding = nn.Embedding(num_items, embedding_dim)
        for table in self.tables:
            reset_table(table, init)

    @property
    def tables(self) -> Pair:
        return Pair(self.user_embedding.weight, self.item_embedding.weight)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for table in self.tables:
            reset_table(table, self.init)

    def lookup(self, request: Request) -> Pair:
        return Pair(take(self.tables.user, request.users), take(self.tables.item, request.items))

    def check(self, graph: Graph) -> None:
        users, items = map(len, self.tables)
        if (users, items) != (graph.num_users, graph.num_items):
            raise InputError(
                f"the model was built for {users} users and {items} items, "
                f"but the graph has {graph.num_users} and {graph.num_items}"
            )


def check_num_items(model: GraphRecommender, graph: Graph) -> None:
    if model.num_items != graph.num_items:
        raise InputError(
            f"the model was built for {model.num_items} items, but the graph has {graph.num_items}"
        )


def reset_table(table: Tensor, init: Init) -> None:
    if init == "xavier":
        nn.init.xavier_uniform_(table)
    else:
        nn.init.normal_(table, std=init)


def reset_submodules(module: nn.Module) -> None:
    """Resets each outermost submodule that knows how."""
    for child in module.children():
        if isinstance(child, nn.ParameterDict | nn.ParameterList):
            continue  # their owner resets them
        if callable(reset := getattr(child, "reset_parameters", None)):
            reset()
        elif next(child.parameters(recurse=False), None) is not None:
            raise InputError(
                f"{type(child).__name__} has parameters of its own, and so needs a "
                "reset_parameters method for a run to start from its seed"
            )
        else:
            reset_submodules(child)
