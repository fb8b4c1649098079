"""Graph operators as PyG layers, usable without the rest of the package."""

from torchrec_gnn.nn.graphsage_conv import GraphSAGEConv
from torchrec_gnn.nn.lightgcn_conv import LightGCNConv
from torchrec_gnn.nn.ngcf_conv import NGCFConv
from torchrec_gnn.nn.pinsage_conv import PinSAGEConv
from torchrec_gnn.nn.simplex_conv import SimpleXConv

__all__ = ["GraphSAGEConv", "LightGCNConv", "NGCFConv", "PinSAGEConv", "SimpleXConv"]
