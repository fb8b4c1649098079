"""Fast, composable graph recommenders for PyTorch Geometric."""

import warnings
from typing import TYPE_CHECKING

from torchrec_gnn import forks as forks  # registers its handlers
from torchrec_gnn.lazy import lazy_names

if TYPE_CHECKING:
    from torchrec_gnn.errors import InputError as InputError
    from torchrec_gnn.serving import Recommender as Recommender
    from torchrec_gnn.training import fit as fit
    from torchrec_gnn.training import load_run as load_run

# PyG scripts a few functions as it is imported. None is used here, and no user can act on this.
warnings.filterwarnings("ignore", r"`torch\.jit\.script` is not supported", FutureWarning)

# Imported on first use, so that `torchrec-gnn --help` does not wait for torch.
__getattr__ = lazy_names(
    __name__, InputError="errors", Recommender="serving", fit="training", load_run="training"
)
