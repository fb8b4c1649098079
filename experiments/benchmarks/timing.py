"""Contenders take turns, so that a machine that slows down slows them all."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

HEADER = "| Work | Input | Ours | Peer | Peer's | Peer / ours (range) |\n|---|---|--:|---|--:|--:|"


class Row(NamedTuple):
    work: str
    input: str
    peer: str
    rounds: list[tuple[float, float]]
    """(ours, the peer's) in each round."""
    unit: str = "s"

    def __str__(self) -> str:
        ours, theirs = (
            _shown(statistics.median(t), self.unit) for t in zip(*self.rounds, strict=True)
        )
        ratios = [peer / own for own, peer in self.rounds]
        ratio = f"{statistics.median(ratios):.3g}× ({min(ratios):.3g} to {max(ratios):.3g})"
        return f"| {self.work} | {self.input} | {ours} | {self.peer} | {theirs} | {ratio} |"


def seconds(work: Callable[[], object], at_least: float = 0.0) -> float:
    """Per call, over as many calls as fill `at_least` seconds."""
    _wait_for_gpu()
    start, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start < at_least:
        work()
        calls += 1
    _wait_for_gpu()
    return (time.perf_counter() - start) / calls


def race(
    ours: Callable[[], object], peer: Callable[[], object], options: argparse.Namespace
) -> list[tuple[float, float]]:
    """A first call of each, which loads kernels and fills caches, does not count."""
    ours(), peer()
    at_least = options.seconds
    return [(seconds(ours, at_least), seconds(peer, at_least)) for _ in range(options.rounds)]


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _shown(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:.3g} {unit}"
