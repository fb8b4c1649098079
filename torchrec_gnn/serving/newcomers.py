"""Vectors for the users and items that training never saw."""

from functools import cached_property

import torch
from torch import Tensor

from torchrec_gnn.graph import Graph
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.nn.edges import Edges
from torchrec_gnn.ops import Pattern

# How hard the map is pulled towards leaving the mean as it is, in users per column.
PRIOR = 0.1


class Newcomers:
    """A new user is the mean of their items, through the linear map that takes the trained users'
    means closest to their own vectors. That needs no gradient step, and fits any model.

    Args:
        graph: What the model learnt from.
        known: Users × items, in any split.
    """

    def __init__(
        self, model: GraphRecommender, vectors: dict[str, Tensor], graph: Graph, known: Pattern
    ) -> None:
        self.model, self.vectors, self.graph, self.known = model, vectors, graph, known

    def users(self, histories: Pattern) -> Tensor:
        """A history that says nothing gets the average user."""
        means = self._mean(self.items, histories)
        to_user, average = self._fitted
        return torch.where(means.any(1, keepdim=True), means @ to_user, average)

    @cached_property
    def items(self) -> Tensor:
        """An untrained item is the mean of its users' trained items, or zero if they have none."""
        items, trained = self.vectors["item"], self.graph.item_degree > 0
        if self.model.embeds_new_items or trained.all():
            return items
        stand_ins = self._mean(self._trained_means, self.known.transposed)
        return torch.where(trained.unsqueeze(1), items, stand_ins)

    @cached_property
    def _trained_means(self) -> Tensor:
        return self._mean(self.vectors["item"], self.graph.interactions)

    @cached_property
    def _fitted(self) -> tuple[Tensor, Tensor]:
        trained = self.graph.user_degree > 0
        means, users = self._trained_means[trained].double(), self.vectors["user"][trained].double()
        gram, target = means.T @ means, means.T @ users
        pull = PRIOR * gram.trace() / len(means) + torch.finfo(torch.float32).tiny
        identity = pull * torch.eye(len(gram)).to(gram)
        to_user = torch.linalg.solve(gram + identity, target + identity)
        return to_user.to(self.vectors["user"]), users.mean(0).to(self.vectors["user"])

    def _mean(self, sources: Tensor, pattern: Pattern) -> Tensor:
        return self.model.pool_history(sources, Edges(pattern))
