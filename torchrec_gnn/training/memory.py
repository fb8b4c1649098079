"""About how much memory a run takes, so that one that cannot fit is refused before it starts."""

import logging
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from torchrec_gnn.devices import usable_memory
from torchrec_gnn.errors import InputError
from torchrec_gnn.losses.histories import HistoryLoss
from torchrec_gnn.training.recipe import Recipe

log = logging.getLogger(__name__)

# All on the low side, since a run that would have fitted must not be refused.
BYTES_PER_PAIR = 56  # the pairs, sorted both ways, with their weights and the sampler's index
BYTES_PER_SCORE, BYTES_PER_SHARED_SCORE = 24, 12
SAMPLED_INPUTS = 2  # per node that a sample reaches: the copy of its row, and that one's gradient
VECTORS_PER_ROW = 2  # its user's, and that one's gradient
SURE_SHARE = 0.5  # of the free memory; peaks are up to about twice the estimate
WORTH_SAYING = 2e9
NOTHING_FITS = (
    "Neither train.batch_size, train.route nor model.embedding_dim is enough. Lower the model's "
    "other sizes or sampler.num_negatives, or use fewer pairs, as by dataset.min_per_item"
)


@dataclass(frozen=True)
class Load:
    """The sizes that memory depends on."""

    nodes: int
    items: int
    pairs: int
    width: int
    weights_per_width: float
    other_weights: int
    vectors_per_node: int
    vectors_to_embed: int
    layers: int
    batch_size: int
    negatives: int
    shared: int
    scores_all_items: bool
    is_sampled: bool
    fanout: int | None
    updates_rows: bool

    @staticmethod
    def of(recipe: Recipe) -> Load:
        """The model may be on the meta device."""
        data, model, train, sampler = recipe.dataset, recipe.model, recipe.train, recipe.sampler
        weights = list(model.parameters())
        width = model.describe().get("embedding_dim")
        width = width if isinstance(width, int) else 1
        # A table may leave one column of the final vectors to something else.
        wide = sum(w.numel() for w in weights if {width, width - 1} & set(w.shape))
        rows = data.num_users if sampler.epoch == "each_user" else data.train.size(1)
        batch_size = min(rows, train.rows_per_batch(rows, recipe.loss.steps_per_epoch))
        own, shared = sampler.negatives_per_row(batch_size)
        return Load(
            nodes=data.num_users + data.num_items,
            items=data.num_items,
            pairs=data.train.size(1),
            width=width,
            weights_per_width=wide / width,
            other_weights=sum(map(torch.numel, weights)) - wide,
            vectors_per_node=model.vectors_per_node,
            vectors_to_embed=model.vectors_to_embed,
            layers=getattr(model, "num_layers", 0),
            batch_size=batch_size,
            negatives=own,
            shared=min(shared, getattr(recipe.loss, "negatives_per_user", shared)),
            scores_all_items=isinstance(recipe.loss, HistoryLoss),
            is_sampled=train.route == "sampled",
            fanout=train.fanout,
            updates_rows=train.updates_rows,
        )

    @property
    def bytes(self) -> float:
        vector = 4 * self.width
        # The weights, Adam's two moments, the best weights so far, and the gradient.
        copies = 4 if self.updates_rows else 5
        weights = copies * (self.weights_per_width * vector + 4 * self.other_weights)
        scores = self.batch_size * (
            self.negatives * BYTES_PER_SCORE + self.shared * BYTES_PER_SHARED_SCORE
        )
        step = (self._vectors_in_a_step() + self.batch_size * VECTORS_PER_ROW) * vector + scores
        embedding = self.nodes * self.vectors_to_embed * vector
        return self.pairs * BYTES_PER_PAIR + weights + max(step, embedding)

    def _vectors_in_a_step(self) -> float:
        if not (self.is_sampled and self.vectors_per_node):
            return self.nodes * self.vectors_per_node
        *computed, inputs = self._reached()
        # As on the full route, the last layer is computed for the batch alone, and adds little.
        typical = statistics.fmean(computed[1:] or computed)
        return typical * self.vectors_per_node + inputs * SAMPLED_INPUTS

    def _reached(self) -> Iterator[float]:
        """How many distinct nodes lie within 0, 1, ... hops of a batch, if all are as likely."""
        drawn: float = self.batch_size * (2 + self.negatives) + self.shared
        drawn += self.items * self.scores_all_items
        neighbors = min(self.fanout or math.inf, 2 * self.pairs / self.nodes)
        for _ in range(self.layers + 1):
            yield (distinct := -self.nodes * math.expm1(-drawn / self.nodes))
            drawn = distinct * (1 + neighbors)

    def lighter(self) -> Iterator[tuple[str, Load]]:
        """Changes of settings, the mildest first."""
        for size in _halves(self.batch_size):
            yield f"train.batch_size={size}", replace(self, batch_size=size)
        routes = [("", self)]
        if not (self.is_sampled and self.fanout and self.updates_rows):
            sampled = replace(self, is_sampled=True, fanout=self.fanout or 10, updates_rows=True)
            named = (
                "train.sparse_updates=auto train.fanout=10"
                if self.is_sampled
                else "train.route=sampled"
            )
            routes.append((named, sampled))
            yield routes[-1]
        for width in _halves(self.width):
            for named, load in routes:
                yield f"{named} model.embedding_dim={width}".strip(), replace(load, width=width)


def check_memory(recipe: Recipe, device: torch.device) -> float:
    """Returns the estimate, in bytes."""
    load, room = Load.of(recipe), usable_memory(device)
    if load.bytes > room:
        fits = (
            f"With {name} it should fit"
            for name, other in load.lighter()
            if other.bytes < SURE_SHARE * room
        )
        advice = next(fits, NOTHING_FITS)
        raise InputError(
            f"this run needs at least {_gb(load.bytes)} of memory on {device}, and there are "
            f"{_gb(room)}. {advice}"
        )
    return load.bytes


def say_if_large(estimate: float) -> None:
    if estimate > WORTH_SAYING:
        log.info(f"This needs at least {_gb(estimate)} of memory.")


def _halves(size: int) -> Iterator[int]:
    """The powers of two below it, down to 8."""
    return (1 << power for power in range((size - 1).bit_length() - 1, 2, -1))


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
