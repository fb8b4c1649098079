"""A finished run as a recommender."""

from torchrec_gnn.serving.recommendations import Recommendation, Recommendations
from torchrec_gnn.serving.recommender import Recommender

__all__ = ["Recommendation", "Recommendations", "Recommender"]
