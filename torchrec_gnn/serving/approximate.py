"""Top K from a FAISS index, which looks at the items of a query's nearest clusters only."""

import logging
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.ops import TopK
from torchrec_gnn.serving.ranking import DotRanking, Queries, Ranking

log = logging.getLogger(__name__)

ITEMS_PER_CENTRE = 40  # FAISS wants 39 to place one
TARGET_RECALL, TRIAL_QUERIES = 0.95, 500
MAX_FOUND = 2**22
# On macOS, the wheels of FAISS and PyTorch each bring a copy of LLVM's OpenMP. The second to start
# aborts the process unless it is allowed, and then crashes if it starts threads.
HAS_SECOND_OPENMP = sys.platform == "darwin"


class Approximate:
    """An inverted file over the trained items. It probes as many clusters as give `TARGET_RECALL`
    of the exact top K on some of the run's users.
    """

    def __init__(self, ranking: Ranking, trial: Queries, k: int) -> None:
        if not isinstance(ranking, DotRanking):
            raise InputError(
                "only a run that ranks by an inner product can be searched approximately; for the "
                "hybrid, train with model.use_filter=false"
            )
        self.ranking, trained = ranking, (~ranking.untrained).nonzero().squeeze(1).cpu()
        items = ranking.items.cpu()[trained].float().numpy()
        clusters = max(1, min(math.isqrt(len(items)), len(items) // ITEMS_PER_CENTRE))
        with _faiss() as faiss:
            self.index = faiss.index_factory(
                items.shape[1], f"IVF{clusters},Flat", faiss.METRIC_INNER_PRODUCT
            )
            self.index.cp.max_points_per_centroid, self.index.cp.min_points_per_centroid = 64, 1
            self.index.train(items)
            self.index.add_with_ids(items, trained.numpy())
        exact = ranking.top(trial, k, None).indices
        for doublings in range((clusters - 1).bit_length() + 1):
            self.index.nprobe = min(clusters, 1 << doublings)
            self.recall = _overlap(self.top(trial, k).indices, exact)
            if self.recall >= TARGET_RECALL:
                break
        log.info(
            f"Searching {self.index.nprobe:,} of {clusters:,} clusters finds {self.recall:.1%} of "
            f"the exact top {k}, on {len(exact):,} users."
        )

    def top(self, queries: Queries, k: int) -> TopK:
        k, device = min(k, len(self.ranking.items)), queries.rows.device
        scores = torch.empty(len(queries.rows), k, device=device)
        items = torch.empty_like(scores, dtype=torch.long)
        # Seen items take up places, so users are searched in groups by about how many they have.
        spare = 2 ** (queries.excluded.row_lengths[queries.rows] + 1).log2().ceil().long()
        for extra in spare.unique().tolist():
            for own in (
                (spare == extra).nonzero().squeeze(1).split(max(1, MAX_FOUND // (k + extra)))
            ):
                scores[own], items[own] = self._search(_only(queries, own), k, extra)
        if len(short := (items < 0).any(1).nonzero().squeeze(1)):
            scores[short], items[short] = self.ranking.top(_only(queries, short), k, None)
        return TopK(scores, items)

    def _search(self, queries: Queries, k: int, extra: int) -> TopK:
        vectors = queries.vectors.cpu().float().numpy()
        with _faiss():
            found = self.index.search(vectors, k + extra)
        scores, items = (torch.from_numpy(part).to(queries.rows.device) for part in found)
        is_out = queries.excluded.contains(queries.rows.unsqueeze(1), items)
        order = is_out.argsort(dim=1, stable=True)[:, :k]
        return TopK(scores.gather(1, order), items.gather(1, order))


@contextmanager
def _faiss() -> Iterator[Any]:
    if HAS_SECOND_OPENMP:
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
    try:
        import faiss
    except ImportError:
        raise InputError("this needs an extra: pip install '.[faiss]' in a checkout") from None
    threads = faiss.omp_get_max_threads()  # the calling thread's, and with conda PyTorch's too
    faiss.omp_set_num_threads(1 if HAS_SECOND_OPENMP else threads)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)


def _only(queries: Queries, places: Tensor) -> Queries:
    return queries._replace(vectors=queries.vectors[places], rows=queries.rows[places])


def _overlap(found: Tensor, exact: Tensor) -> float:
    hits = sum(
        int(torch.isin(own[own >= 0], theirs).sum())
        for own, theirs in zip(exact, found, strict=True)
    )
    return hits / total if (total := int((exact >= 0).sum())) else 1.0
