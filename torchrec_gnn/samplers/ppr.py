import logging
from typing import Literal

import torch
from torch import Generator

from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import draw_below, most_visited
from torchrec_gnn.options import Count, OptionError, Whole, checked
from torchrec_gnn.samplers.base import EpochScheme
from torchrec_gnn.samplers.shared import SharedSampler

log = logging.getLogger(__name__)

MAX_HOPS, STOP = 8, 0.5


class PPRSampler(SharedSampler):
    """PinSAGE's negatives: shared uniform ones, and for each row a few hard ones.

    A hard negative is related to the row's query, or else to its positive, but not closely: it is
    uniform among the items in a band of personalised PageRank. Where the walks reach no item in the
    band, or the item is one that the epoch filters, a uniform negative stands in.

    Args:
        max_hard: The most hard negatives per row.
        curriculum: Epoch n then has n − 1 of them, up to `max_hard`; otherwise all from the start.
        first_rank: The band's first rank, from 1.
        last_rank: The band's last.
        num_walks: Per item, to estimate the ranks.
    """

    @checked
    def __init__(
        self,
        num_negatives: Count | Literal["auto"] = 500,
        epoch: EpochScheme = "user",
        max_hard: Whole = 6,
        curriculum: bool = True,
        first_rank: Count = 50,
        last_rank: Count = 150,
        num_walks: Count = 500,
    ) -> None:
        super().__init__(num_negatives, epoch)
        if last_rank < first_rank:
            raise OptionError(f"last_rank={last_rank}: should be at least first_rank={first_rank}")
        self.max_hard, self.curriculum, self.num_walks = max_hard, curriculum, num_walks
        self.first_rank, self.last_rank = first_rank, last_rank

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        items = graph.interactions.transposed
        ranked = most_visited(items, self.last_rank, self.num_walks, MAX_HOPS, STOP).indices
        band = ranked[:, self.first_rank - 1 :].int()
        self.band_size = (band >= 0).sum(1)
        if self.max_hard and not self.band_size.any():
            log.warning(f"No walk reaches rank {self.first_rank}, so no negative will be hard.")
        self.band = torch.nn.functional.pad(band, (0, 1), value=-1)  # so that none is empty

    def complete(self, batch: Batch, generator: Generator, epoch: int) -> Batch:
        batch = super().complete(batch, generator, epoch)
        count = min(epoch - 1, self.max_hard) if self.curriculum else self.max_hard
        if not count:
            return batch
        start = batch.positives if batch.queries is None else batch.queries
        hard = self.band[
            start.unsqueeze(1), draw_below(self.band_size[start], count, generator)
        ].long()
        unfit = (hard < 0) | self.excluded.contains(batch.users.unsqueeze(1), hard)
        return batch.with_negatives(hard.where(~unfit, self.uniform(batch.users, count, generator)))
