"""The studies and the results page of `experiments`."""

import json
from pathlib import Path

import pytest

from experiments.composing import options_of
from experiments.results import page
from experiments.results.records import record, recorded
from experiments.studies.__main__ import main
from experiments.studies.catalogue import STUDIES
from tests.helpers import one_in
from torchrec_gnn.reporting import Report
from torchrec_gnn.reporting.figures import figures
from torchrec_gnn.reporting.jobs import Job

ROOT = Path(__file__).parents[1]
TINY = ROOT / "tests" / "fixtures" / "format_1" / "data"


@pytest.mark.usefixtures("command")  # which keeps the jobs in this process
@pytest.mark.parametrize("name", one_in(9, STUDIES))
def test_a_study_ends_in_a_report_with_its_figures(name, tmp_path):
    options = "dataset=file", f"dataset.path={TINY}", "seed=0", "train.epochs=1"
    fewer = ["loss=bpr,ccl"] * (name == "negatives")  # the other losses have their own study
    with pytest.raises(SystemExit, match="0"):
        main([name, *options, *fewer, "--folder", str(tmp_path)])
    assert (tmp_path / "report.html").exists()
    assert set(STUDIES[name].figures) <= set(figures(Report.of(tmp_path).boards[0]))
    assert f"images/{name}.png" in (ROOT / "docs" / "studies.md").read_text()


def test_the_study_of_all_models_has_them_all():
    named = ",".join(STUDIES["models"].sweeps).replace("model=", "").split(",")
    assert sorted(named) == options_of("model")


def test_the_results_page_is_current():
    assert page.PAGE.read_text() == page.render(), "run `python -m experiments.results`"


@pytest.mark.slow
def test_a_recorded_run_replaces_its_not_run_row(train, tmp_path):
    options = "experiment=mf_ccl_gowalla", "protocol=paper", "train.epochs=1", "seed=2"
    run = train(*options, "dataset=file", f"dataset.path={TINY}")
    kept = json.loads(record(Job(run.folder), into=tmp_path).read_text())
    assert kept["changes"] == ["dataset=file", "train.epochs=1", "dataset.path=PATH"]
    assert kept["published"] is None  # these are not Gowalla's pairs
    assert (kept["recall@20"], kept["seed"]) == (run.metrics["test/recall@20"], 2)
    assert recorded(tmp_path) == [kept]

    row = "| `experiment=mf_ccl_gowalla` | 0.1837 / 0.1493 | authors' logs | "
    assert f"{row}not run" in page.render([kept])
    kept["published"] = [{"recall@20": 0.1837, "ndcg@20": 0.1493}, "authors' logs"]
    seeds = [kept | {"changes": [], "seed": n, "recall@20": n / 10, "ndcg@20": 0.3} for n in (1, 2)]
    assert f"{row}**0.1500 / 0.3000** | -18.3% / +100.9% | `paper` | 1, 2 |" in page.render(seeds)
