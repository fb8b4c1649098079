"""A report as one HTML page, which needs no other file and no network."""

from importlib import resources

import jinja2
from plotly.offline import get_plotlyjs

from torchrec_gnn.reporting import layout
from torchrec_gnn.reporting.figures import figures
from torchrec_gnn.reporting.leaderboard import Report
from torchrec_gnn.reporting.plots import colour
from torchrec_gnn.reporting.tables import MARK


def as_html(report: Report) -> str:
    source = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        report=report,
        name=report.folder.resolve().name,
        figures=[figures(board) for board in report.boards],
        plotly=get_plotlyjs(),
        layout=layout,
        colour=colour,
        mark=MARK,
    )
