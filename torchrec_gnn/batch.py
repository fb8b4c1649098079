"""What passes between sampler, model and loss. None of the three sees the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

ROW_FIELDS = "users", "items", "ignored", "queries", "related_items", "related_users"
ITEM_FIELDS = "items", "shared", "related_items"


class Fanout(NamedTuple):
    """Asks a model to propagate over a sample of each node's neighbours."""

    limit: int | None
    hidden: tuple[Tensor, Tensor] | None
    """Users and items, in step, whose edges are to be left out."""


@dataclass(frozen=True)
class Batch:
    """Rows of one user, one positive and some negatives, as a sampler draws them."""

    users: Tensor
    """[rows]"""
    items: Tensor
    """[rows, 1 + negatives]: the positive, then that row's own negatives."""
    shared: Tensor | None = None
    """[shared]: further negatives, for every row."""
    ignored: Tensor | None = None
    """[rows, shared]: true where a shared item is no negative for that row."""
    queries: Tensor | None = None
    """[rows]: another item of the user's, which PinSAGE embeds in the user's place."""
    related_items: Tensor | None = None
    """[rows, any]: items that the loss asked to score against each row's user."""
    related_users: Tensor | None = None
    """[rows, any]: users that the loss asked to score against each row's positive."""
    degree_sum: int | None = None
    """How many edges the rows' users have together, which spares a GPU's step reading that."""
    needs_all_items: bool = False
    """Set by a loss that scores the whole catalogue."""
    choose: Callable[[Vectors, Callable[[Tensor], Tensor]], Vectors] | None = None
    """If set, the negatives are candidates. A loss first calls this, with the vectors and a
    function from [rows, any] positions to scores, and goes on with the vectors it returns."""
    fanout: Fanout | None = None
    whole: Batch | None = None
    """If this is one rank's part of a batch: that batch, in which it begins at `first_row`."""
    first_row: int = 0

    @property
    def positives(self) -> Tensor:
        return self.items[:, 0]

    @property
    def negatives(self) -> Tensor:
        """Each row's own."""
        return self.items[:, 1:]

    def __len__(self) -> int:
        return len(self.users)

    def with_negatives(self, negatives: Tensor) -> Batch:
        return replace(self, items=torch.cat([self.items, negatives], dim=1))

    def split(self, size: int, degree_sums: list[int]) -> Iterator[Batch]:
        """Into batches of `size` rows. It must have no shared negatives."""
        fields = {name: part.split(size) for name, part in self._parts(*ROW_FIELDS).items()}
        for number, total in enumerate(degree_sums):
            own = {name: parts[number] for name, parts in fields.items()}
            yield replace(self, **own, degree_sum=total)

    def request(self, num_items: int) -> Request:
        """The vectors that scoring this batch takes."""
        users, local = self._numbered("users", "related_users")
        positives = self.positives
        if self.related_users is not None:
            repeated = positives.repeat_interleave(self.related_users.size(1))
            positives = torch.cat([positives, repeated])
        items = None
        if not self.embeds_all(num_items):
            items, local = local._numbered(*ITEM_FIELDS)
        return Request(users, items, positives, self, local, self.fanout)

    def embeds_all(self, num_items: int) -> bool:
        """Also where it is cheaper to embed each item once."""
        wanted = sum(part.numel() for part in self._parts(*ITEM_FIELDS).values())
        return self.needs_all_items or wanted >= num_items

    def user_slots(self) -> Tensor:
        """For each of its request's users, a number that is the same in any part of the batch."""
        rows = torch.arange(len(self), device=self.users.device) + self.first_row
        if self.related_users is None:
            return rows
        width = self.related_users.size(1)
        others = rows.unsqueeze(1) * width + torch.arange(width, device=rows.device)
        return torch.cat([rows, others.flatten() + len(self.whole or self)])

    def _parts(self, *fields: str) -> dict[str, Tensor]:
        return {name: part for name in fields if (part := getattr(self, name)) is not None}

    def _numbered(self, *fields: str) -> tuple[Tensor, Batch]:
        """These fields' ids end to end, and the batch with each replaced by its position there."""
        parts = self._parts(*fields)
        ids = torch.cat([part.flatten() for part in parts.values()])
        slots = torch.arange(len(ids), device=ids.device).split([p.numel() for p in parts.values()])
        local = {name: slot.view_as(parts[name]) for name, slot in zip(parts, slots, strict=True)}
        return ids, replace(self, **local)


class Request(NamedTuple):
    """The users and items that a model is asked to embed. None means all of them."""

    users: Tensor | None = None
    """In training, the batch's own users come first."""
    items: Tensor | None = None
    positives: Tensor | None = None
    """For each of `users`, the item that they are to predict, and so must not be told."""
    batch: Batch | None = None
    """In training, the batch that all this comes from."""
    local: Batch | None = None
    """The same batch, with each user and item replaced by its position in the answer."""
    fanout: Fanout | None = None

    @property
    def is_everything(self) -> bool:
        return self.users is None and self.items is None

    def for_views(self, whole: bool) -> tuple[Request, Request]:
        """What each of `Vectors.views` holds."""
        assert self.batch is not None, "only vectors made for a batch have views"
        rows = Request(self.batch.users, self.batch.positives, fanout=self.fanout)
        return rows, Request() if whole else rows


class Pair(NamedTuple):
    user: Tensor
    item: Tensor


@dataclass(frozen=True)
class Vectors:
    """A model's answer to a `Request`."""

    request: Request
    final: Pair
    """The vectors that are scored."""
    initial: Pair
    """The same rows before any propagation, for batch L2."""
    tables: tuple[Tensor, ...]
    """The whole embedding tables, for table L2."""
    bias: Pair | None = None
    """A number for each row, added to its scores."""
    layers: tuple[list[Pair], list[float]] | None = None
    """If `final` is a weighted sum: the same rows of each layer, and its weight."""
    views: Callable[[bool], tuple[Pair, Pair]] | None = None
    """Computes two versions of each row's user and positive, for a contrastive term. Given true,
    the second is of all users and items instead."""
    posterior: tuple[Tensor, Tensor] | None = None
    """The mean and the log variance of each user's code, if the model drew one."""

    @property
    def batch(self) -> Batch:
        assert self.request.batch is not None, "only vectors made for a batch can be scored"
        return self.request.batch

    @property
    def local(self) -> Batch:
        assert self.request.local is not None, "only vectors made for a batch can be scored"
        return self.request.local
