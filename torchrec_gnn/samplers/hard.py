"""Samplers that draw candidates, and choose among them once the model has embedded them."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Generator, Tensor

from torchrec_gnn.batch import Batch, Pair, Vectors
from torchrec_gnn.ops import sampled_scores, take
from torchrec_gnn.options import Count, checked
from torchrec_gnn.samplers.base import EpochScheme, Sampler


class DNSSampler(Sampler):
    """Dynamic negative sampling (Zhang et al., SIGIR 2013): the top scorer of a few candidates.

    Args:
        num_candidates: Uniform draws for each negative.
    """

    @checked
    def __init__(
        self, num_negatives: Count = 1, epoch: EpochScheme = "user", num_candidates: Count = 4
    ) -> None:
        super().__init__(num_negatives, epoch)
        self.num_candidates = num_candidates

    def negatives_per_row(self, batch_size: int) -> tuple[int, int]:
        return self.num_negatives * self.num_candidates, 0

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        candidates = self.uniform(batch.users, self.num_negatives * self.num_candidates, generator)
        return replace(batch.with_negatives(candidates), choose=self.choose)

    def choose(self, vectors: Vectors, score: Callable[[Tensor], Tensor]) -> Vectors:
        best = self._best(score(vectors.local.negatives))
        local, batch = (part.negatives.gather(1, best) for part in (vectors.local, vectors.batch))
        return _with_negatives(vectors, local, batch)

    def _best(self, scores: Tensor) -> Tensor:
        """[rows, num_negatives]: the column of each negative's best candidate."""
        starts = torch.arange(self.num_negatives, device=scores.device) * self.num_candidates
        return scores.unflatten(1, (self.num_negatives, -1)).argmax(2) + starts


class MixGCFSampler(DNSSampler):
    """MixGCF (Huang et al., KDD 2021): a negative that is made up, layer by layer.

    Each layer's is the hardest candidate there, moved a uniform share of the way to the positive. A
    model that is no sum of layers counts as having one.
    """

    def choose(self, vectors: Vectors, score: Callable[[Tensor], Tensor]) -> Vectors:
        local, users = vectors.local, vectors.final.user[: len(vectors.local)].detach()
        layers, weights = vectors.layers or ([vectors.final], [1.0])
        # The share is the same for all candidates, so mixing them first would not change the best.
        best = [
            self._best(sampled_scores(users, layer.item.detach(), local.negatives))
            for layer in layers
        ]
        shares = torch.rand(len(layers), *best[0].shape, 1, dtype=users.dtype, device=users.device)

        def mixed(items: Tensor, depth: int) -> Tensor:
            ends = torch.cat([local.items[:, :1], local.negatives.gather(1, best[depth])], dim=1)
            rows = take(items, ends).view(*ends.shape, -1)
            made = torch.lerp(rows[:, 1:], rows[:, :1], shares[depth])
            return made.reshape(-1, *items.shape[1:])

        def extended(pair: Pair, items: Tensor) -> Pair:
            return Pair(pair.user, torch.cat([pair.item, items]))

        final = torch.stack([w * mixed(layers[d].item, d) for d, w in enumerate(weights)]).sum(0)
        positions = torch.arange(len(final), device=users.device) + len(vectors.final.item)
        vectors = replace(
            vectors,
            final=extended(vectors.final, final),
            initial=extended(vectors.initial, mixed(vectors.initial.item, 0)),
            bias=vectors.bias and extended(vectors.bias, mixed(vectors.bias.item, 0)),
        )
        ids = vectors.batch.negatives.gather(1, best[0])
        return _with_negatives(vectors, positions.view_as(ids), ids)


def _with_negatives(vectors: Vectors, positions: Tensor, ids: Tensor) -> Vectors:
    local, batch = (
        replace(part, items=part.items[:, :1], choose=None).with_negatives(negatives)
        for part, negatives in ((vectors.local, positions), (vectors.batch, ids))
    )
    return replace(vectors, request=vectors.request._replace(local=local, batch=batch))
