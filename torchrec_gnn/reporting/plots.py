"""The pieces of a Plotly figure, as the plain values that plotly.js takes."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from plotly.colors import qualitative

from torchrec_gnn.reporting.significance import Spread

Plot = dict[str, Any]

COLOURS, DASHES = qualitative.D3, ("solid", "dash", "dot")
MAX_LABEL = 48
CROWDED = 0.1  # of a plot's width


def colour(rank: int) -> str:
    return COLOURS[rank % len(COLOURS)]


def text(words: str) -> str:
    """Plotly reads some HTML in every label."""
    return html.escape(words, quote=False)


def label(words: str) -> str:
    half = MAX_LABEL // 2
    return text(words if len(words) <= MAX_LABEL else f"{words[:half]}…{words[-half:]}")


def series(rank: int, name: str, x: Sequence[Any], y: Sequence[Any], **more: Any) -> Plot:
    """Beyond one round of the colours, a series stays hidden until it is clicked in the legend."""
    dash = DASHES[rank // len(COLOURS) % len(DASHES)]
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(name),
        "x": list(x),
        "y": list(y),
        "line": {"color": colour(rank), "dash": dash, "width": 1.8},
        "marker": {"color": colour(rank), "size": 7},
        "hoverlabel": {"namelength": -1},
        "visible": True if rank < len(COLOURS) else "legendonly",
    } | more


def free_sides(x: ArrayLike, y: ArrayLike) -> list[str]:
    """For each point's name, the side that faces away from the nearest other point."""
    points = np.column_stack([x, y]).astype(float)
    points /= np.ptp(points, axis=0).clip(min=1e-12)
    gaps = points[:, None] - points
    distances = np.linalg.norm(gaps, axis=2) + np.diag([np.inf] * len(points))
    away = gaps[np.arange(len(points)), distances.argmin(1)]
    return [
        f"middle {'right' if dx > 0 else 'left'}"
        if CROWDED > abs(dx) > abs(dy) / 2
        else f"{'bottom' if dy < 0 else 'top'} center"
        for dx, dy in away
    ]


def whiskers(spreads: Sequence[Spread]) -> Plot:
    visible = any(spread.sd for spread in spreads)
    return {"array": [spread.sd for spread in spreads], "visible": visible, "thickness": 1}


def axis(title: str, **more: Any) -> Plot:
    style = {"gridcolor": "#edf0f3", "zeroline": False, "automargin": True}
    return {"title": {"text": text(title), "standoff": 8}} | style | more


def scale_for(values: Sequence[float]) -> Plot:
    """Logarithmic where the values span orders of magnitude."""
    is_wide = bool(values) and min(values) > 0 and max(values) >= 30 * min(values)
    dtick = 1 if is_wide and max(values) > 10_000 * min(values) else "D2"  # 1, 2 and 5
    return {"type": "log", "tickformat": "~g", "dtick": dtick} if is_wide else {}


def plot(data: list[Plot], x: Plot, y: Plot, **more: Any) -> Plot:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "font": {"family": "system-ui, sans-serif", "color": "#323f4b"},
        "margin": {"l": 56, "r": 16, "t": 24, "b": 44},
        "legend": {"font": {"size": 11}},
        "hovermode": "closest",
    }
    return {"data": data, "layout": layout | more}
