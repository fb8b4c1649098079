"""The page, in a real browser."""

import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from experiments.browser import CHROMIUM, opened
from tests.reporting.runs import write_run
from torchrec_gnn.reporting import Report, write_report
from torchrec_gnn.reporting.figures import figures

MARKUP = "</script><a href='x'>b</a>"


@pytest.fixture
def report(tmp_path):
    for seed in 0, 1:
        for model, loss, rate, val, test in [
            ("MF", "BPR", 0.001, 0.1, 0.75),
            ("MF", "BPR", 0.1, 0.2, 0.25),
            ("MF", "CCL", 0.001, 0.3, 0.5),
            (MARKUP, "BPR", 0.001, 0.4, 0.125),
        ]:
            write_run(tmp_path, val, [test] * 2, model=model, loss=loss, train__lr=rate, seed=seed)
    return Report.of(tmp_path)


def test_what_the_plots_hold(report):
    drawn = {key: figure["plots"] for key, figure in figures(report.boards[0]).items()}
    for plots in drawn.values():
        for plot in plots.values():
            go.Figure(plot)  # refuses anything outside Plotly's schema
    # MF × BPR shows the rate that validation prefers, although the other tests better.
    assert drawn["heat_map"]["test"]["data"][0]["z"] == [[0.125, None], [0.25, 0.5]]
    (line,) = drawn["train.lr"]["val"]["data"]
    assert (line["x"], line["y"]) == ([0.001, 0.1], [0.1, 0.2])
    assert drawn["train.lr"]["val"]["layout"]["xaxis"]["type"] == "log"
    assert drawn["learning"]["both"]["data"][0]["y"] == pytest.approx([0.2, 0.4, 0.36, None] * 2)
    assert drawn["learning_by_time"]["both"]["data"][0]["x"] == [1.5, 3, 4.5, None] * 2
    assert drawn["time"]["val"]["data"][0]["x"] == [3] * 4


def test_a_search_in_which_every_value_differs_is_drawn_as_points(tmp_path):
    for step in 1, 2, 3:
        write_run(tmp_path, step / 4, [0], train__lr=step, loss__margin=-step)
    (points,) = figures(Report.of(tmp_path).boards[0])["train.lr"]["plots"]["val"]["data"]
    assert (points["mode"], points["x"], points["y"]) == ("markers", [1, 2, 3], [0.25, 0.5, 0.75])


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_page_draws_responds_and_needs_nothing_else(report):
    *_, html = write_report(report)
    complaints, requests = [], []

    def listen(page):
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: message.type == "error" and complaints.append(message))
        page.on("request", lambda request: requests.append(request.url))

    with opened(html, prepare=listen) as page:
        drawn = page.eval_on_selector_all(
            "figure:has(.main-svg)", "all => all.map(f => f.dataset.key)"
        )
        assert {"by_k", "learning", "heat_map", "time", "model", "loss", "train.lr"} <= set(drawn)
        assert len(drawn) == page.locator("figure").count()
        assert page.locator("tbody td").nth(1).inner_text() == f"{MARKUP} BPR lr=0.001"
        curves = page.locator("[data-key=learning]")
        assert curves.locator(".legendtext").first.text_content() == f"{MARKUP} BPR lr=0.001"
        assert page.locator("figure a[*|href], table a").count() == 0

        curves.locator(".legendtoggle").first.click()
        expect(curves.locator(".scatterlayer .trace")).to_have_count(3)
        heat_map = page.locator("[data-key=heat_map]")
        assert "0.4000" in heat_map.text_content()
        page.check("input[value=test]")
        heat_map.get_by_text("0.1250").wait_for()
    assert complaints == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [html.as_uri()]
