"""A batch from each sampler, beside draws that are repeated until they are no training pairs."""

import argparse
import itertools
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from experiments.benchmarks import inputs
from experiments.benchmarks.timing import Row, race
from torchrec_gnn import samplers
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph

ROWS = 2048


class PlainSampler:
    """User epochs in vectorised PyTorch, with a binary search among the sorted training pairs."""

    def __init__(self, graph: Graph) -> None:
        self.degree, self.size = graph.user_degree, graph.num_items
        self.keys = (graph.interactions.row * self.size + graph.interactions.col).sort().values
        self.starts, self.users = self.degree.cumsum(0) - self.degree, self.degree.nonzero()[:, 0]
        self.popularity = graph.item_degree.double().pow(0.75).cumsum(0)

    def rows(self) -> tuple[Tensor, Tensor]:
        users = self.users[self.uniform(ROWS, len(self.users))]
        offset = (torch.rand(ROWS, device=users.device) * self.degree[users]).long()
        return users, self.keys[self.starts[users] + offset] % self.size

    def uniform(self, count: int, below: int | None = None) -> Tensor:
        return torch.randint(below or self.size, (count,), device=self.keys.device)

    def popular(self, count: int) -> Tensor:
        points = torch.rand(count, dtype=torch.float64, device=self.keys.device)
        return torch.searchsorted(self.popularity, points * self.popularity[-1])

    def owned(self, users: Tensor, items: Tensor) -> Tensor:
        wanted = users * self.size + items
        return (
            self.keys[torch.searchsorted(self.keys, wanted).clamp(max=len(self.keys) - 1)] == wanted
        )

    def per_row(self, draw: Callable[[int], Tensor], count: int) -> Tensor:
        users = self.rows()[0].repeat_interleave(count)
        items = draw(len(users))
        left = self.owned(users, items).nonzero()[:, 0]
        while len(left):
            items[left] = draw(len(left))
            left = left[self.owned(users[left], items[left])]
        return items

    def shared(self, count: int | None, band: Tensor | None = None) -> Tensor:
        users, positives = self.rows()
        users = users.unsqueeze(1)
        if band is not None:
            hard = band[positives.unsqueeze(1), self.uniform(ROWS * 6, band.size(1)).view(ROWS, 6)]
            hard.where(
                (hard >= 0) & ~self.owned(users, hard), self.uniform(ROWS * 6).view(ROWS, 6).int()
            )
        return self.owned(users, positives if count is None else self.uniform(count))


def sampling(options: argparse.Namespace) -> Iterator[Row]:
    for name in options.names:
        yield from _on(inputs.graph(name, options), name, options)


def _on(graph: Graph, name: str, options: argparse.Namespace) -> Iterator[Row]:
    plain, ppr = PlainSampler(graph), samplers.PPRSampler(curriculum=False)
    cases: dict[str, tuple[samplers.Sampler, Callable[[], object]]] = {
        "`uniform`, 1": (samplers.UniformSampler(), lambda: plain.per_row(plain.uniform, 1)),
        "`uniform`, 100": (samplers.UniformSampler(100), lambda: plain.per_row(plain.uniform, 100)),
        "`popularity`, 100": (
            samplers.PopularitySampler(100),
            lambda: plain.per_row(plain.popular, 100),
        ),
        "`shared`, 500": (samplers.SharedSampler(), lambda: plain.shared(500)),
        "`in_batch`": (samplers.InBatchSampler(), lambda: plain.shared(None)),
        "`ppr`, 506": (ppr, lambda: plain.shared(500, ppr.band)),
    }
    for label, (sampler, peer) in cases.items():
        sampler.setup(graph)
        batches = endless_batches(sampler, ROWS, options.device)
        yield Row(f"Batch of {label}", name, "plain PyTorch", race(batches.__next__, peer, options))


def endless_batches(sampler: samplers.Sampler, size: int, device: str) -> Iterator[Batch]:
    generator = torch.Generator(device)
    return itertools.chain.from_iterable(
        sampler.batches(size, generator) for _ in itertools.count()
    )
