"""The processes that share one run, over `torch.distributed`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from torchrec_gnn.errors import InputError, RankLostError


class Ranks(NamedTuple):
    """By default one process alone, for which each of these does next to nothing."""

    rank: int = 0
    size: int = 1

    @staticmethod
    def of_default_group() -> Ranks:
        if not dist.is_initialized():
            raise InputError("distributed=True: call torch.distributed.init_process_group first")
        return Ranks(dist.get_rank(), dist.get_world_size())

    def share_of(self, length: int) -> slice:
        return slice(length * self.rank // self.size, length * (self.rank + 1) // self.size)

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Each becomes its sum over the ranks."""
        if self.size > 1:
            with _together():
                for work in [dist.all_reduce(tensor, async_op=True) for tensor in tensors]:
                    work.wait()

    def follow_first(self, tensors: Iterable[Tensor]) -> None:
        """Each becomes the first rank's."""
        if self.size > 1:
            with _together():
                for tensor in tensors:
                    dist.broadcast(tensor, 0)

    def gathered(self, own: Tensor) -> list[Tensor]:
        """Every rank's tensor. They may differ in length."""
        if self.size == 1:
            return [own]
        lengths = own.new_zeros(self.size, dtype=torch.long)
        lengths[self.rank] = len(own)
        self.add_up([lengths])
        parts = [own.new_empty(length, *own.shape[1:]) for length in lengths.tolist()]
        parts[self.rank] = own.contiguous()
        with _together():
            sent = [dist.broadcast(p, r, async_op=True) for r, p in enumerate(parts) if len(p)]
            for work in filter(None, sent):
                work.wait()
        return parts

    def shared_out(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """`work(rows)`, of which each rank does a part."""
        if self.size == 1 or len(rows) < self.size:
            return work(rows)
        return torch.cat(self.gathered(work(rows[self.share_of(len(rows))])))

    def of_first(self, value: Any) -> Any:
        values = [value]
        if self.size > 1:
            with _together():
                dist.broadcast_object_list(values)
        return values[0]


ALONE = Ranks()


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # gloo has no type of its own for a closed connection
        raise RankLostError(f"another rank has ended or cannot be reached ({error})") from None
