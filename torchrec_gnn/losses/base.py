import torch
from torch import Tensor, nn

from torchrec_gnn.batch import Batch, Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses.contrast import Contrast
from torchrec_gnn.losses.l2 import L2_FORMS, L2Form
from torchrec_gnn.losses.scoring import BatchScores
from torchrec_gnn.ops import Dropout
from torchrec_gnn.options import Described, Fraction, NonNegative, OptionError, checked
from torchrec_gnn.scores import Dot, Score, ScoreName, as_score


class Loss(nn.Module, Described):
    """The base of every loss. A subclass implements `from_scores`, or `terms` to see more.

    Args:
        score: How training scores a pair.
        ranking_score: How evaluation does. Defaults to `score`.
        l2: The form of the L2 term; see `torchrec_gnn.losses.l2`.
        l2_weight: Its coefficient, which means nothing without the form.
        dropout: On the user's vector, after a cosine has normalised it.
        contrast: A further term, between the two views of a model that has them.
    """

    steps_per_epoch: int | None = None
    """If set, what `train.batch_size=auto` aims at."""

    @checked
    def __init__(
        self,
        score: ScoreName | Score = "dot",
        ranking_score: ScoreName | Score | None = None,
        l2: L2Form = "batch",
        l2_weight: NonNegative = 1e-4,
        dropout: Fraction = 0.0,
        contrast: Contrast | None = None,
    ) -> None:
        super().__init__()
        self.score = as_score(score)
        self.ranking_score = self.score if ranking_score is None else as_score(ranking_score)
        if not set(self.ranking_score.parameters()) <= set(self.score.parameters()):
            raise OptionError(
                "ranking_score has weights that nothing would train; set score instead"
            )
        self.l2, self.l2_weight, self.dropout = l2, l2_weight, Dropout(dropout)
        self.contrast = contrast

    def require_inner_product(self, reason: str) -> None:
        if not isinstance(self.score, Dot):
            raise OptionError(f"score: should be dot or cosine, since this loss {reason}")

    def setup(self, graph: Graph) -> None:
        """Reads what the loss needs of the training graph, before the first step."""

    def extend(self, batch: Batch) -> Batch:
        """Adds any related users and items that the loss wants scored."""
        return batch

    @property
    def table_decay(self) -> float:
        """The weight of a table L2 term whose gradient a trainer may add itself, or 0."""
        return self.l2_weight if self.l2 == "table" and type(self).forward is Loss.forward else 0

    def forward(self, vectors: Vectors, with_l2: bool = True) -> dict[str, Tensor]:
        """The terms by name. Training lowers their sum and logs each."""
        if (choose := vectors.batch.choose) is not None:
            candidates = BatchScores(vectors, self.score, None)
            vectors = choose(vectors, torch.no_grad()(candidates.of_items))
        terms = self.terms(BatchScores(vectors, self.score, self.dropout))
        if self.contrast is not None and self.contrast.weight:
            terms["contrast"] = self.contrast(vectors)
        if self.l2_weight and with_l2:
            terms["l2"] = self.l2_weight * L2_FORMS[self.l2](vectors)
        return terms

    def terms(self, scores: BatchScores) -> dict[str, Tensor]:
        return {"ranking": self.from_scores(*scores.positive_and_negatives())}

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        """The loss of a batch, from scores of shape [rows, 1] and [rows, negatives].

        A shared negative that a row should ignore has the score -inf there.
        """
        raise NotImplementedError
