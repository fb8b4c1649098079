"""Vectors for the users and items that training never saw."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.ops import Pattern, SparseMatrix, spmm

# How hard the map is pulled towards leaving the mean as it is, in users per column.
PRIOR = 0.1


class UserMap(NamedTuple):
    """A least-squares map for each length of history, all in one basis where they are diagonal."""

    basis: Tensor
    noise: Tensor
    """Along each basis vector: how much one user's items differ, relative to how much users do."""
    to_user: Tensor
    usual_share: float
    """The mean of 1 / length over the trained users."""
    average: Tensor


class Newcomers:
    """A new user is the mean of their items, through the linear map that takes the trained users'
    means closest to their own vectors. That needs no gradient step, and fits any model.

    The mean of a short history is noisy, so its map is fitted as if all histories were as short.

    Args:
        trained: Users × items that the model learnt from.
        known: The same, in any split.
    """

    def __init__(
        self, vectors: dict[str, Tensor], trained: Pattern, known: Pattern, embeds_new_items: bool
    ) -> None:
        self.vectors, self.trained, self.known = vectors, trained, known
        self.embeds_new_items = embeds_new_items

    def users(self, histories: SparseMatrix) -> Tensor:
        """A history that says nothing gets the average user."""
        pattern = histories.pattern
        share = histories.weight / totals(histories)[pattern.row]
        spread = share.new_zeros(pattern.shape[0]).index_add_(0, pattern.row, share**2)
        return self.of_means(spmm(SparseMatrix(pattern, share), self.items), spread)

    def of_means(self, means: Tensor, spread: Tensor) -> Tensor:
        """`spread` is the sum of the items' squared shares, which without weights is 1 / length."""
        basis, noise, to_user, usual_share, average = self._map
        extra = (spread - usual_share).clamp(min=0).unsqueeze(1)
        users = (means @ basis / (1 + extra * noise)) @ to_user
        return torch.where(means.any(1, keepdim=True), users, average)

    @cached_property
    def items(self) -> Tensor:
        """An untrained item is the mean of its users' trained items, or zero if they have none."""
        items, trained = (
            self.vectors["item"],
            torch.bincount(self.trained.col, minlength=self.trained.shape[1]) > 0,
        )
        if self.embeds_new_items or trained.all():
            return items
        stand_ins = _mean(self._trained_means, self.known.transposed)
        return torch.where(trained.unsqueeze(1), items, stand_ins)

    @cached_property
    def _trained_means(self) -> Tensor:
        return _mean(self.vectors["item"], self.trained)

    @cached_property
    def _map(self) -> UserMap:
        pairs, items = self.trained, self.vectors["item"].double()
        trained, share = pairs.row_lengths > 0, 1 / pairs.row_lengths.double()
        means, users = self._trained_means[trained].double(), self.vectors["user"][trained].double()
        between = means.T @ means
        weight = items.new_zeros(len(items)).index_add_(0, pairs.col, share[pairs.row])
        within = (items.T * weight) @ items - between
        pull = PRIOR * between.trace() / len(means) + torch.finfo(torch.float32).tiny
        prior = pull * torch.eye(len(between)).to(between)
        sizes, axes = torch.linalg.eigh(between + prior)
        whitening = axes * sizes.rsqrt()
        noise, turn = torch.linalg.eigh(whitening.T @ within @ whitening)
        basis = whitening @ turn
        parts = basis, noise.clamp(min=0), basis.T @ (means.T @ users + prior), users.mean(0)
        basis, noise, to_user, average = (part.to(self.vectors["user"]) for part in parts)
        return UserMap(basis, noise, to_user, float(share[trained].mean()), average)


def totals(histories: SparseMatrix) -> Tensor:
    weight = histories.weight
    return weight.new_zeros(histories.shape[0]).index_add_(0, histories.pattern.row, weight)


def _mean(sources: Tensor, pattern: Pattern) -> Tensor:
    share = pattern.row_lengths.to(sources.dtype).reciprocal()
    return spmm(SparseMatrix(pattern, share[pattern.row]), sources)
