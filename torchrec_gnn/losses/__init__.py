"""From a batch's vectors to the number that training lowers."""

from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.pairwise import BPR

__all__ = ["BPR", "Loss"]
