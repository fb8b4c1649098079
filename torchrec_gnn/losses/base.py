from torch import Tensor, nn

from torchrec_gnn.batch import Vectors
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses.l2 import L2_FORMS, L2Form
from torchrec_gnn.options import Described, NonNegative, checked
from torchrec_gnn.scores import SCORES, ScoreName


class Loss(nn.Module, Described):
    """The base of every loss. A subclass implements `from_scores`.

    Args:
        score: How training scores a pair.
        ranking_score: How evaluation does. Defaults to `score`.
        l2: The form of the L2 term; see `torchrec_gnn.losses.l2`.
        l2_weight: Its coefficient, which means nothing without the form.
    """

    @checked
    def __init__(
        self,
        score: ScoreName = "dot",
        ranking_score: ScoreName | None = None,
        l2: L2Form = "batch",
        l2_weight: NonNegative = 1e-4,
    ) -> None:
        super().__init__()
        self.score = SCORES[score]()
        self.ranking_score = SCORES[ranking_score or score]()
        self.l2, self.l2_weight = l2, l2_weight

    def setup(self, graph: Graph) -> None:
        """Reads what the loss needs of the training graph, before the first step."""

    def forward(self, vectors: Vectors) -> dict[str, Tensor]:
        """The terms by name. Training lowers their sum and logs each."""
        terms = self.terms(vectors)
        if self.l2_weight:
            terms["l2"] = self.l2_weight * L2_FORMS[self.l2](vectors)
        return terms

    def terms(self, vectors: Vectors) -> dict[str, Tensor]:
        scores = self.score.sampled(*vectors.final, vectors.local.items)
        positive, negatives = scores.split([1, scores.size(1) - 1], dim=1)
        return {"ranking": self.from_scores(positive, negatives)}

    def from_scores(self, positive: Tensor, negatives: Tensor) -> Tensor:
        """The loss of a batch, from scores of shape [rows, 1] and [rows, negatives]."""
        raise NotImplementedError
