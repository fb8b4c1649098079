"""Keeps a finished study: its leaderboard in experiments/results, and its plots in docs."""

import argparse
import math
from pathlib import Path

from experiments.browser import opened
from experiments.studies.catalogue import STUDIES
from torchrec_gnn.reporting import Report, write_report
from torchrec_gnn.reporting.tables import as_markdown

ROOT = Path(__file__).parents[2]
WIDTH = 1240


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m experiments.studies.record", description=__doc__
    )
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    report, name = Report.of(options.folder), options.study
    (ROOT / "experiments/results/studies" / f"{name}.md").write_text(as_markdown(report), "utf-8")
    *_, html = write_report(report)
    picture(html, STUDIES[name].figures, ROOT / "docs/images" / f"{name}.png")


def picture(html: Path, figures: list[str], path: Path) -> None:
    """Of these figures of the first board, on the test split."""
    with opened(html, WIDTH, 500 * math.ceil(len(figures) / 2) + 200) as page:
        page.evaluate(
            """keys => {
                const grid = document.querySelector(".figures");
                grid.replaceChildren(...keys.map(key => grid.querySelector(`[data-key="${key}"]`)));
                document.querySelector("header").style.position = "static";
            }""",
            figures,
        )
        page.check("input[value=test]")
        page.wait_for_selector("body[aria-busy=false]")
        page.evaluate(
            "Promise.all([...document.querySelectorAll('.plot')].map(Plotly.Plots.resize))"
        )
        page.locator(".figures").first.screenshot(path=path)


if __name__ == "__main__":
    main()
