"""Encoders from a user-item graph to vectors. They hold no loss and see no config."""

from torchrec_gnn.models.base import GraphRecommender, TableRecommender
from torchrec_gnn.models.cosinegcn import CosineGCN
from torchrec_gnn.models.ease import EASE
from torchrec_gnn.models.filters import BSPM, GFCF, ChebyCF
from torchrec_gnn.models.hybrid import Hybrid
from torchrec_gnn.models.itemknn import ItemKNN
from torchrec_gnn.models.lightgcn import LightGCN
from torchrec_gnn.models.lightgcnpp import LightGCNpp
from torchrec_gnn.models.mf import MF
from torchrec_gnn.models.multvae import MultVAE
from torchrec_gnn.models.ngcf import NGCF
from torchrec_gnn.models.pinsage import PinSAGE
from torchrec_gnn.models.sage import SAGE
from torchrec_gnn.models.sgl import SGL
from torchrec_gnn.models.simgcl import SimGCL, XSimGCL
from torchrec_gnn.models.simplex import SimpleX
from torchrec_gnn.models.training_free import Popularity, TrainingFree
from torchrec_gnn.models.ultragcn import UltraGCN
from torchrec_gnn.models.youtubenet import YouTubeNet

__all__ = [
    "BSPM",
    "EASE",
    "GFCF",
    "MF",
    "NGCF",
    "SAGE",
    "SGL",
    "ChebyCF",
    "CosineGCN",
    "GraphRecommender",
    "Hybrid",
    "ItemKNN",
    "LightGCN",
    "LightGCNpp",
    "MultVAE",
    "PinSAGE",
    "Popularity",
    "SimGCL",
    "SimpleX",
    "TableRecommender",
    "TrainingFree",
    "UltraGCN",
    "XSimGCL",
    "YouTubeNet",
]
