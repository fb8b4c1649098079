"""Encoders from a user-item graph to vectors. They hold no loss and see no config."""

from torchrec_gnn.models.base import GraphRecommender, TableRecommender
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.models.mf import MF

__all__ = ["MF", "GraphRecommender", "LightGCN", "TableRecommender"]
