"""docs/results.md, from the recorded runs and the published figures."""

import statistics
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import yaml

from experiments.composing import job, options_of
from experiments.results.records import METRICS, OWN_RECIPES, recorded
from torchrec_gnn.reporting.layout import duration
from torchrec_gnn.reporting.leaderboard import grouped
from torchrec_gnn.reporting.published import Published, best_published, published_for

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "results.md"


class Row(NamedTuple):
    preset: str
    published: Published | None
    runs: list[dict[str, Any]]
    """They differ only in their seed."""


def render(runs: list[dict[str, Any]] | None = None) -> str:
    runs = recorded() if runs is None else runs
    curves = yaml.safe_load((HERE / "curves.yaml").read_bytes())
    for curve in curves:
        curve["runs"] = [
            run
            for run in runs
            if (run["preset"], run["protocol"]) == (curve["preset"], "paper")
            and sorted(run["changes"]) == sorted(curve["changes"])
        ]
    whole = [run for run in runs if not any(run in curve["runs"] for curve in curves)]
    rows = []
    for preset in sorted({*options_of("experiment")}.difference(OWN_RECIPES)):
        own = (run for run in whole if run["preset"] == preset)
        found = grouped(own, lambda run: (run["protocol"], *run["changes"]))
        for alike in found:
            figure = alike[0]["published"]
            rows.append(Row(preset, figure and Published(*figure), alike))
        if all(alike[0]["changes"] for alike in found):
            config = job(f"experiment={preset}").model_dump()
            rows.append(Row(preset, published_for(config, config["dataset"].get("name")), []))
    template = jinja2.Template(
        (HERE / "results.md.jinja").read_text("utf-8"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    of_ours = sorted(
        (run for run in runs if run["preset"] in OWN_RECIPES),
        key=lambda run: (OWN_RECIPES.index(run["preset"]), -run["parameters"]),
    )
    recipes = grouped(of_ours, lambda run: (run["preset"], run["protocol"], *run["changes"]))
    helpers = {"pair": _pair, "gap": _gap, "ours": _ours, "duration": duration}
    helpers |= {"mean": statistics.fmean, "best": best_published}
    return template.render(rows=rows, recipes=recipes, curves=curves, **helpers)


def _ours(runs: list[dict[str, Any]], epoch: int | None = None) -> list[float]:
    values = [
        [run[name] for name in METRICS] if epoch is None else run["curve"][str(epoch)]
        for run in runs
    ]
    return [statistics.fmean(column) for column in zip(*values, strict=True)]


def _pair(values: list[float]) -> str:
    return " / ".join(f"{value:.4f}" for value in values)


def _gap(ours: list[float], published: list[float]) -> str:
    return " / ".join(
        f"{own / theirs - 1:+z.1%}" for own, theirs in zip(ours, published, strict=False)
    )
