"""Samplers that give each row its own negatives, drawn with replacement."""

from torch import Generator, Tensor

from torchrec_gnn.graph import Graph
from torchrec_gnn.options import Count, UpToOne, checked
from torchrec_gnn.samplers.base import EpochScheme, Sampler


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
        self.by_popularity = self.weighted_by_degree(self.power)

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        return self.by_popularity.draw(users, self.num_negatives, generator)
