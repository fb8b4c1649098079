"""From a batch's vectors to the number that training lowers."""

from torchrec_gnn.losses.base import Loss
from torchrec_gnn.losses.contrast import Contrast
from torchrec_gnn.losses.cosine import BSL, SSM, DirectAU
from torchrec_gnn.losses.histories import HistorySoftmax, Multinomial
from torchrec_gnn.losses.pairwise import BPR, Hinge, Softmax
from torchrec_gnn.losses.pointwise import BCE, CCL, MSE, Binary
from torchrec_gnn.losses.ultragcn import UltraGCNLoss

__all__ = [
    "BCE",
    "BPR",
    "BSL",
    "CCL",
    "MSE",
    "SSM",
    "Binary",
    "Contrast",
    "DirectAU",
    "Hinge",
    "HistorySoftmax",
    "Loss",
    "Multinomial",
    "Softmax",
    "UltraGCNLoss",
]
