"""Training steps as CUDA graphs. Run eagerly, a step spends most of its time launching kernels."""

import functools
import logging
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from torchrec_gnn.batch import Batch

log = logging.getLogger(__name__)

Terms = dict[str, Tensor]

LIBRARIES = "torchrec_gnn.", "torch_geometric.", "torch.nn."
SIZE_BITS = 3  # of a batch's number of edges, so that a few graphs serve all batches


def can_capture(learnt: nn.Module, sampler: object) -> bool:
    """A replay runs no Python, so a user's own class or hook would be skipped without a word."""
    parts = [sampler, *learnt.modules(), *(getattr(m, "contrast", None) for m in learnt.modules())]
    owners = [nn.modules.module, *learnt.modules()]
    hooks = [h for part in owners for name, h in vars(part).items() if _is_step_hook(name)]
    return (
        all(type(part).__module__.startswith(LIBRARIES) for part in parts if part is not None)
        and not any(hooks)
        and not any(w._backward_hooks or w._post_accumulate_grad_hooks for w in learnt.parameters())
        and not (torch.is_anomaly_enabled() or torch.is_autocast_enabled("cuda"))
    )


def _is_step_hook(name: str) -> bool:
    return name.endswith("_hooks") and ("forward" in name or "backward" in name)


class Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    terms: Terms


class GraphedStep:
    """Runs a step eagerly for the first batch of each shape, and as a CUDA graph from then on."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.is_capturable = True
        self.captured: dict[Hashable, Captured | None] = {}

    def clear(self) -> None:
        """A graph holds addresses, so this must follow any replacement of a tensor that it uses."""
        self.captured.clear()

    def __call__(self, step: Callable[[Batch], Terms], batch: Batch) -> Terms:
        """The result is overwritten by the next call."""
        if not self.is_capturable:
            return step(batch)
        batch = replace(batch, degree_sum=batch.degree_sum and _rounded_up(batch.degree_sum))
        tensors = {name: part for name, part in vars(batch).items() if isinstance(part, Tensor)}
        key = batch.degree_sum, *((name, part.shape) for name, part in tensors.items())
        with torch.cuda.device(self.device):
            if (captured := self.captured.get(key)) is None:
                if key not in self.captured or not self.has_room():
                    self.captured[key] = None
                    return self._warm_up(step, batch)
                inputs: dict[str, Any] = {name: part.clone() for name, part in tensors.items()}
                try:
                    graph, terms = self._capture(step, replace(batch, **inputs))
                except RuntimeError as error:  # a capture computes nothing, so nothing is half done
                    log.info(f"Training without CUDA graphs: {str(error).splitlines()[0]}")
                    self.is_capturable = False
                    return step(batch)
                captured = self.captured[key] = Captured(graph, list(inputs.values()), terms)
            torch._foreach_copy_(captured.inputs, list(tensors.values()))
            captured.graph.replay()
        return captured.terms

    def _warm_up(self, step: Callable[[Batch], Terms], batch: Batch) -> Terms:
        """Builds all that is kept between steps, which must not lie in the graphs' memory."""
        main, side = torch.cuda.current_stream(), _side_stream(self.device)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            terms = step(batch)
        main.wait_stream(side)
        return terms

    def _capture(
        self, step: Callable[[Batch], Terms], batch: Batch
    ) -> tuple[torch.cuda.CUDAGraph, Terms]:
        graph = torch.cuda.CUDAGraph()
        # No step reads what another left behind, so all graphs can share their memory.
        pool = next((other.graph.pool() for other in self.captured.values() if other), None)
        stream = _side_stream(self.device)
        with (
            torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"),
            _refusing_reads(),
        ):
            return graph, step(batch)

    def has_room(self) -> bool:
        """Evaluation cannot use the memory that a graph keeps. So large a step gains little."""
        return torch.cuda.memory_reserved() < torch.cuda.mem_get_info()[0]


@contextmanager
def _refusing_reads() -> Iterator[None]:
    """PyTorch then raises before a read back reaches CUDA, where it would break the capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


@functools.cache  # cuBLAS keeps a workspace for each stream
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def _rounded_up(size: int) -> int:
    unit = 1 << max(0, size.bit_length() - SIZE_BITS)
    return -(-size // unit) * unit
