"""What a board's plots show."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np

from torchrec_gnn.reporting import layout
from torchrec_gnn.reporting.charts import CHARTS, labelled
from torchrec_gnn.reporting.jobs import name_of, shown
from torchrec_gnn.reporting.leaderboard import Board, Entry, grouped
from torchrec_gnn.reporting.plots import (
    COLOURS,
    Plot,
    axis,
    free_sides,
    label,
    plot,
    scale_for,
    series,
    text,
    whiskers,
)

MAX_CURVES = 20
SHORTEST_S = 0.01  # less would only stretch a logarithmic axis
SPLITS = {"val": "Validation", "test": "Test"}


class Figure(TypedDict):
    title: str
    plots: dict[str, Plot]
    """By split, where the page's switch applies, and otherwise just one."""


def figures(board: Board) -> dict[str, Figure]:
    """Those that have something to show."""

    def one(title: str, drawn: Plot) -> Figure:
        return Figure(title=title, plots={"both": drawn} if drawn["data"] else {})

    def two(title: str, draw: Callable[[Board, str], Plot]) -> Figure:
        drawn = {split: draw(board, split) for split in SPLITS}
        return Figure(title=title, plots=drawn if drawn["val"]["data"] else {})

    learnt = f"val/{board.metric}", f"Validation {board.metric}"
    found = {
        "by_k": one(CHARTS["by_k"].title, _recall_by_k(board)),
        "learning": one("Learning curves", _curves(board, *learnt)),
        "heat_map": two("Model × loss, each at its best on validation", _heat_map),
        "time": two("Quality against time", _against_time),
        "ranking": one("Validation and test", _ranking(board)),
        **{key: two(f"Effect of {key}", partial(_effect, key=key)) for key in board.varied},
        "learning_by_time": one("Learning against time", _curves(board, *learnt, by_time=True)),
        "loss_curves": one("Training loss", _curves(board, "train/loss", "Loss")),
        **{
            name: one(CHARTS[name].title, _by_degree(board, name))
            for name in ("by_activity", "by_popularity")
        },
    }
    return {key: figure for key, figure in found.items() if figure["plots"]}


def _leading(board: Board) -> list[tuple[int, Entry]]:
    return list(enumerate(board.entries[:MAX_CURVES]))


def _recall_by_k(board: Board) -> Plot:
    def points(entry: Entry) -> dict[int, float]:
        if all(job.breakdown for job in entry.jobs):
            return {row["k"]: mean for row, mean in _averaged(entry, "by_k", "recall")}
        keys = [key for key in entry.jobs[0].metrics if key.startswith("test/recall@")]
        return {int(key.partition("@")[2]): entry.spread(key).mean for key in keys}

    curves = [(rank, entry.name, points(entry)) for rank, entry in _leading(board)]
    data = [
        series(rank, name, list(curve), list(curve.values()), mode=_mode(len(curve)))
        for rank, name, curve in curves
    ]
    return plot(data, axis("K"), axis("Test recall@K"))


def _by_degree(board: Board, table: str) -> Plot:
    metric, data = f"recall@{board.metric.partition('@')[2]}", []
    for rank, entry in _leading(board):
        if all(job.breakdown for job in entry.jobs):
            rows, means = zip(*_averaged(entry, table, metric), strict=True)
            groups = [labelled(row, metric)["degree"] for row in rows]
            data.append(series(rank, entry.name, groups, means, mode="lines+markers"))
    return plot(data, axis("Training pairs", type="category"), axis(f"Test {metric}"))


def _averaged(entry: Entry, table: str, column: str) -> list[tuple[dict[str, Any], float]]:
    across_seeds = zip(*(job.breakdown[table] for job in entry.jobs), strict=True)
    return [(rows[0], statistics.fmean(row[column] for row in rows)) for rows in across_seeds]


def _curves(board: Board, key: str, title: str, by_time: bool = False) -> Plot:
    """A line for each seed, since seeds stop at different epochs."""
    data = []
    for rank, entry in _leading(board):
        points: list[tuple[float | None, float | None]] = []
        for job in entry.jobs:
            seconds = itertools.accumulate(row.get("time/epoch_s", 0) for row in job.history)
            along = seconds if by_time else (row["epoch"] for row in job.history)
            points += [
                (x, row[key]) for x, row in zip(along, job.history, strict=True) if key in row
            ]
            points.append((None, None))
        if per_seed := len(points) / len(entry.jobs) - 1:
            data.append(series(rank, entry.name, *zip(*points, strict=True), mode=_mode(per_seed)))
    xs, ys = (
        [value for line in data for value in line[name] if value is not None] for name in "xy"
    )
    x = axis("Seconds of training", **scale_for(xs)) if by_time else axis("Epoch")
    return plot(data, x, axis(title, **scale_for(ys) if key == "train/loss" else {}))


def _mode(num_points: float) -> str:
    return "lines" if num_points > 5 else "lines+markers"


def _ranking(board: Board) -> Plot:
    entries, data = board.entries[:MAX_CURVES], []
    for number, (split, title) in enumerate(SPLITS.items()):
        spreads = [entry.spread(f"{split}/{board.metric}") for entry in entries]
        means, marks = [spread.mean for spread in spreads], whiskers(spreads)
        data.append(
            series(number, title, means, range(len(entries)), mode="markers", error_x=marks)
        )
    names = {"tickvals": list(range(len(entries))), "ticktext": [label(e.name) for e in entries]}
    return plot(data, axis(board.metric), axis("", autorange="reversed", **names))


def _heat_map(board: Board, split: str) -> Plot:
    def cell(entry: Entry) -> tuple[str, str]:
        return label(shown(entry.values.get("model"))), label(shown(entry.values.get("loss")))

    best = {cell(same[0]): same[0] for same in grouped(board.entries, cell)}
    values = {at: entry.spread(f"{split}/{board.metric}").mean for at, entry in best.items()}
    models, losses = (list(dict.fromkeys(names)) for names in zip(*best, strict=True))
    cells = {
        "type": "heatmap",
        "x": losses,
        "y": models,
        "z": [[values.get((model, loss)) for loss in losses] for model in models],
        "texttemplate": "%{z:.4f}",
        "hovertemplate": "%{y} × %{x}: %{z:.4f}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "#eef4fb"], [1, "#0b4f9e"]],
        "colorbar": {"title": {"text": f"{SPLITS[split]} {text(board.metric)}", "side": "right"}},
        "xgap": 3,
        "ygap": 3,
    }
    bare = {"type": "category", "showgrid": False}
    x, y = axis("Loss", **bare), axis("Model", autorange="reversed", **bare)
    return plot([cells] if len(best) > 1 else [], x, y)


def _against_time(board: Board, split: str) -> Plot:
    seconds = [max(entry.seconds, SHORTEST_S) for entry in board.entries]
    points, scale = _points(board, split, 0, "", board.entries, seconds), scale_for(seconds)
    along = np.log(seconds) if scale else seconds
    points |= {
        "mode": "markers+text",
        "marker": {"color": [*COLOURS, *["#b8c0c8"] * len(seconds)][: len(seconds)], "size": 11},
        "text": [label(entry.name) for entry in board.entries[:MAX_CURVES]],
        "textposition": free_sides(along[:MAX_CURVES], points["y"][:MAX_CURVES]),
        "cliponaxis": False,
    }
    x = axis("Seconds of training, to the chosen epoch", **scale)
    return plot([points], x, _metric_axis(board, split))


def _effect(board: Board, split: str, key: str) -> Plot:
    """A line through each set of entries that differ in `key` alone; without any, all as points."""
    entries = [entry for entry in board.entries if key in entry.values]
    others = [other for other in board.varied if other != key]
    alike = grouped(entries, lambda entry: name_of(entry.values, others, exact=True))
    lines = [line for line in alike if len(line) > 1][:MAX_CURVES]
    drawn = [entry for line in lines for entry in line] or entries
    values = [entry.values[key] for entry in drawn]
    is_number = all(type(value) in (int, float) for value in values)
    telling = [other for other in others if len({shown(e.values.get(other)) for e in drawn}) > 1]
    data = []
    for rank, line in enumerate(lines or [entries]):
        line = sorted(line, key=lambda entry: entry.values[key]) if is_number else line
        x = [e.values[key] if is_number else label(shown(e.values[key])) for e in line]
        name = name_of(line[0].values, telling) if lines else ""
        points = _points(board, split, rank, name, line, x)
        data.append(points | ({"mode": "lines+markers"} if lines and is_number else {}))
    scale = scale_for(values) if is_number else {"type": "category"}
    has_effect = len({shown(value) for value in values}) > 1
    return plot(data if has_effect else [], axis(key, **scale), _metric_axis(board, split))


def _points(
    board: Board, split: str, rank: int, name: str, entries: list[Entry], x: Sequence[Any]
) -> Plot:
    spreads = [entry.spread(f"{split}/{board.metric}") for entry in entries]
    notes = [
        f"{text(entry.name)}<br>{spread.mean:.4f}, after {layout.duration(entry.seconds)}"
        for entry, spread in zip(entries, spreads, strict=True)
    ]
    means = [spread.mean for spread in spreads]
    more = {
        "mode": "markers",
        "error_y": whiskers(spreads),
        "hovertext": notes,
        "hoverinfo": "text",
    }
    return series(rank, name, x, means, **more)


def _metric_axis(board: Board, split: str) -> Plot:
    return axis(f"{SPLITS[split]} {board.metric}")
