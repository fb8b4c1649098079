"""Full ranking and its metrics."""

from torchrec_gnn.evaluation.breakdown import Breakdown
from torchrec_gnn.evaluation.evaluator import Evaluator
from torchrec_gnn.evaluation.item_to_item import item_to_item_metrics, query_pairs
from torchrec_gnn.evaluation.metrics import METRICS, user_metrics

__all__ = [
    "METRICS",
    "Breakdown",
    "Evaluator",
    "item_to_item_metrics",
    "query_pairs",
    "user_metrics",
]
