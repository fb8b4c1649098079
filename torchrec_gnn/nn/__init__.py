"""Graph operators as PyG layers, usable without the rest of the package."""

from torchrec_gnn.nn.lightgcn_conv import LightGCNConv

__all__ = ["LightGCNConv"]
