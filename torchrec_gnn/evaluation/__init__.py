"""Full ranking and its metrics."""

from torchrec_gnn.evaluation.evaluator import Evaluator
from torchrec_gnn.evaluation.metrics import METRICS, user_metrics

__all__ = ["METRICS", "Evaluator", "user_metrics"]
