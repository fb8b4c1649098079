"""Encoders from a user-item graph to vectors. They hold no loss and see no config."""

from torchrec_gnn.models.base import GraphRecommender, TableRecommender
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.models.lightgcnpp import LightGCNpp
from torchrec_gnn.models.mf import MF
from torchrec_gnn.models.ngcf import NGCF
from torchrec_gnn.models.pinsage import PinSAGE
from torchrec_gnn.models.sage import SAGE
from torchrec_gnn.models.sgl import SGL
from torchrec_gnn.models.simgcl import SimGCL, XSimGCL
from torchrec_gnn.models.simplex import SimpleX
from torchrec_gnn.models.ultragcn import UltraGCN
from torchrec_gnn.models.youtubenet import YouTubeNet

__all__ = [
    "MF",
    "NGCF",
    "SAGE",
    "SGL",
    "GraphRecommender",
    "LightGCN",
    "LightGCNpp",
    "PinSAGE",
    "SimGCL",
    "SimpleX",
    "TableRecommender",
    "UltraGCN",
    "XSimGCL",
    "YouTubeNet",
]
