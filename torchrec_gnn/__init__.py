"""Fast, composable graph recommenders for PyTorch Geometric."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchrec_gnn.errors import InputError as InputError
    from torchrec_gnn.serving import Recommender as Recommender
    from torchrec_gnn.training import fit as fit
    from torchrec_gnn.training import load_run as load_run

# Imported on first use, so that `torchrec-gnn --help` does not wait for torch.
_HOMES = {
    "InputError": "errors",
    "Recommender": "serving",
    "fit": "training",
    "load_run": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
