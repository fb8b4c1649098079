"""Encoders from a user-item graph to vectors. They hold no loss and see no config."""

from torchrec_gnn.models.base import GraphRecommender, TableRecommender
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.models.mf import MF
from torchrec_gnn.models.ngcf import NGCF
from torchrec_gnn.models.pinsage import PinSAGE
from torchrec_gnn.models.sage import SAGE
from torchrec_gnn.models.simplex import SimpleX
from torchrec_gnn.models.ultragcn import UltraGCN
from torchrec_gnn.models.youtubenet import YouTubeNet

__all__ = [
    "MF",
    "NGCF",
    "SAGE",
    "GraphRecommender",
    "LightGCN",
    "PinSAGE",
    "SimpleX",
    "TableRecommender",
    "UltraGCN",
    "YouTubeNet",
]
