"""About how much memory a run takes, so that one that cannot fit is refused before it starts."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from torchrec_gnn.devices import usable_memory
from torchrec_gnn.errors import InputError
from torchrec_gnn.training.recipe import Recipe

log = logging.getLogger(__name__)

# All on the low side, since a run that would have fitted must not be refused.
BYTES_PER_PAIR = 56  # the pairs, sorted both ways, with their weights and the sampler's index
BYTES_PER_SCORE, BYTES_PER_SHARED_SCORE = 24, 12
FINAL_VECTORS = 2  # per node, while all are embedded
WORTH_SAYING = 2e9


@dataclass(frozen=True)
class Load:
    """The sizes that memory depends on."""

    nodes: int
    pairs: int
    width: int
    weights_per_width: float
    vectors_per_node: int
    layers: int
    batch_size: int
    negatives: int
    shared: int
    is_sampled: bool
    fanout: int | None
    updates_rows: bool

    @staticmethod
    def of(recipe: Recipe) -> "Load":
        """The model may be on the meta device."""
        data, model, train, sampler = recipe.dataset, recipe.model, recipe.train, recipe.sampler
        weights = list(model.parameters())
        width = max(weights, key=torch.numel).size(-1) if weights else 1
        rows = data.num_users if sampler.epoch == "each_user" else data.train.size(1)
        batch_size = min(rows, train.rows_per_batch(rows, recipe.loss.steps_per_epoch))
        own, shared = sampler.negatives_per_row(batch_size)
        return Load(
            nodes=data.num_users + data.num_items,
            pairs=data.train.size(1),
            width=width,
            weights_per_width=sum(map(torch.numel, weights)) / width,
            vectors_per_node=model.vectors_per_node,
            layers=getattr(model, "num_layers", 0),
            batch_size=batch_size,
            negatives=own,
            shared=min(shared, getattr(recipe.loss, "negatives_per_user", shared)),
            is_sampled=train.route == "sampled",
            fanout=train.fanout,
            updates_rows=train.updates_rows,
        )

    @property
    def bytes(self) -> float:
        vector, reached = 4 * self.width, float(self.nodes)
        # The weights, Adam's two moments, the best weights so far, and the gradient.
        weights = (4 if self.updates_rows else 5) * self.weights_per_width * vector
        held = self.vectors_per_node
        if self.is_sampled and self.fanout is not None:
            spread = min(self.fanout, 2 * self.pairs / self.nodes) ** self.layers
            # Most nodes that are reached only send, and are not computed.
            reached, held = (
                min(reached, self.batch_size * (2 + self.negatives) * spread),
                min(held, 2),
            )
        scores = self.batch_size * (
            self.negatives * BYTES_PER_SCORE + self.shared * BYTES_PER_SHARED_SCORE
        )
        embedding = self.nodes * vector * min(self.vectors_per_node, FINAL_VECTORS)
        return (
            self.pairs * BYTES_PER_PAIR + weights + max(reached * held * vector + scores, embedding)
        )

    def lighter(self) -> Iterator[tuple[str, "Load"]]:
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
            f"With {name} it would need {_gb(other.bytes)}"
            for name, other in load.lighter()
            if other.bytes < 0.7 * room
        )
        advice = next(fits, "No setting is enough; use fewer pairs, as by dataset.min_per_item")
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
