"""Results, laid out for people. Nothing here imports torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchrec_gnn.reporting.leaderboard import Report as Report
    from torchrec_gnn.reporting.summary import print_summary as print_summary
    from torchrec_gnn.reporting.terminal import print_report as print_report
    from torchrec_gnn.reporting.writing import write_report as write_report

# Imported on first use, so that a job does not wait for SciPy and Plotly.
_HOMES = {
    "Report": "leaderboard",
    "print_report": "terminal",
    "print_summary": "summary",
    "write_report": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
