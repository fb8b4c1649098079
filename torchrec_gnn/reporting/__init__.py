"""Results, laid out for people. Nothing here imports torch."""

from typing import TYPE_CHECKING

from torchrec_gnn.lazy import lazy_names

if TYPE_CHECKING:
    from torchrec_gnn.reporting.leaderboard import Report as Report
    from torchrec_gnn.reporting.summary import print_summary as print_summary
    from torchrec_gnn.reporting.terminal import print_report as print_report
    from torchrec_gnn.reporting.writing import write_report as write_report

# Imported on first use, so that a job does not wait for SciPy and Plotly.
__getattr__ = lazy_names(
    __name__,
    Report="leaderboard",
    print_report="terminal",
    print_summary="summary",
    write_report="writing",
)
