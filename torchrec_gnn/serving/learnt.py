"""What serving needs of a run. Reading it builds no model, and so does not wait for PyG."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol
from torchrec_gnn.data.stored import from_plain
from torchrec_gnn.scores import Score, as_score
from torchrec_gnn.tensor_files import read_run

if TYPE_CHECKING:
    from torchrec_gnn.training import SavedRun


class Learnt(NamedTuple):
    dataset: Dataset
    protocol: Protocol
    vectors: dict[str, Tensor]
    score: Score
    embeds_new_items: bool
    by_history: SavedRun | None = None
    """The run, if its model does not rank by the vectors, or has none."""

    @staticmethod
    def of(run: SavedRun) -> Learnt:
        score, protocol = run.loss.ranking_score, run.recipe["protocol"]
        model = run.model
        vectors = run.embed() if model.has_vectors else {}
        by_history = None if model.ranks_by_vectors else run
        return Learnt(run.dataset, protocol, vectors, score, model.embeds_new_items, by_history)

    @staticmethod
    def read(folder: str | Path, trust: bool) -> Learnt:
        saved = read_run(folder)
        if (served := saved.get("served")) is None:  # format 1, a learnt score, or a scorer
            from torchrec_gnn.training import SavedRun

            return Learnt.of(SavedRun.of(saved, trust))
        dataset, protocol = from_plain(saved["dataset"]), saved["recipe"]["protocol"]
        score = as_score(served["score"])
        return Learnt(dataset, protocol, served["vectors"], score, served["embeds_new_items"])
