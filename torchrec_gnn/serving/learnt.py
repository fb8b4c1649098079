"""What serving needs of a run. Reading it builds no model, and so does not wait for PyG."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import Protocol
from torchrec_gnn.data.stored import from_plain
from torchrec_gnn.filtering import Mixture
from torchrec_gnn.graph import Graph
from torchrec_gnn.histories import Scorer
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
    own_columns: int = 0
    scorer: Callable[[Graph], Scorer] | None = None
    """If the model does not rank by the vectors, or has none."""
    recalls: Mapping[str, float] = {}
    model_name: str = ""
    is_linear: bool = False
    """As in `TrainingFree`."""
    folder: str = "RUN"

    @staticmethod
    def of(run: SavedRun) -> Learnt:
        model, score, protocol = run.model, run.loss.ranking_score, run.recipe["protocol"]

        def scorer(graph: Graph) -> Scorer:
            return model.to(graph.interactions.row.device).scorer(graph)

        vectors = run.embed() if model.has_vectors else {}
        rest = None if model.ranks_by_vectors else scorer, run.recalls, type(model).__name__
        learnt = Learnt(
            run.dataset, protocol, vectors, score, model.embeds_new_items, model.own_columns, *rest
        )
        return learnt._replace(is_linear=getattr(model, "is_linear", False))

    @staticmethod
    def read(folder: str | Path, trust: bool) -> Learnt:
        saved = read_run(folder)
        if (served := saved.get("served")) is None:  # format 1, a learnt score, or no vectors
            from torchrec_gnn.training import SavedRun

            return Learnt.of(SavedRun.of(saved, trust))
        dataset, protocol = from_plain(saved["dataset"]), saved["recipe"]["protocol"]
        vectors, score = served["vectors"], as_score(served["score"])
        learnt = Learnt(
            dataset,
            protocol,
            vectors,
            score,
            served["embeds_new_items"],
            served.get("own_columns", 0),
        )
        if "mixture" not in served:
            return learnt
        scorer = partial(Mixture(*served["mixture"]).scorer, vectors["item"])
        return learnt._replace(scorer=scorer, recalls=saved["recalls"])
