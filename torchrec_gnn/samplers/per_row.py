"""Samplers that give each row its own negatives, drawn with replacement."""

from torch import Generator, Tensor

from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import AbsentColumns
from torchrec_gnn.options import Count, UpToOne, checked
from torchrec_gnn.samplers.base import EpochScheme, Sampler

WEIGHT_STEPS = 256  # per unit of weight; exact draws need whole numbers


class UniformSampler(Sampler):
    """Every item is as likely a negative as any other."""

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        return self.uniform(users, self.num_negatives, generator)


class PopularitySampler(Sampler):
    """An item is drawn in proportion to its number of training pairs, raised to `power`."""

    @checked
    def __init__(
        self, num_negatives: Count = 1, epoch: EpochScheme = "user", power: UpToOne = 0.75
    ) -> None:
        super().__init__(num_negatives, epoch)
        self.power = power

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        # An untouched item keeps a sliver, as it may be the only negative that a user has.
        weights = (graph.item_degree.double() ** self.power * WEIGHT_STEPS).round().clamp(min=1)
        self.by_popularity = AbsentColumns(self.excluded, weights.long())

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        return self.by_popularity.draw(users, self.num_negatives, generator)
