import csv
import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reporting.runs import GOWALLA, write_run
from torchrec_gnn.reporting import Report
from torchrec_gnn.reporting.significance import holm


def rows_of(folder):
    with (folder / "leaderboard.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def names(folder):
    (board,) = Report.of(folder).boards
    return [entry.name for entry in board.entries]


def test_seeds_are_pooled_and_validation_ranks(command, tmp_path):
    write_run(tmp_path, 0.1, [1, 0.75, 1], model="NGCF")
    write_run(tmp_path, 0.2, [0, 0.25, 0.25], model="MF", seed=0)
    write_run(tmp_path, 0.4, [0.5, 0.25, 0.25], model="MF", seed=1)
    done = command("report", tmp_path)
    leader, other = rows_of(tmp_path)
    assert (leader["setting"], leader["seeds"], leader["folders"]) == ("MF", "2", "1 2")
    assert float(leader["val/recall@20"]) == pytest.approx(0.3)
    assert float(leader["val/recall@20_sd"]) == pytest.approx(math.sqrt(0.02))
    assert float(leader["seconds"]) == 3
    assert (leader["p"], other["val/recall@20_sd"]) == ("", "")
    # The differences are 3/4, 1/2 and 3/4: mean 2/3, standard error 1/12, so t = 8 with 2 degrees
    # of freedom, where p = 1 - t / sqrt(2 + t²) and the 97.5% point is 4.3027.
    assert float(other["difference"]) == pytest.approx(2 / 3)
    assert float(other["p"]) == pytest.approx(1 - 8 / math.sqrt(66))
    assert float(other["difference_low"]) == pytest.approx(2 / 3 - 4.3027 / 12, abs=1e-4)
    shown = done.out, *((tmp_path / f"leaderboard.{kind}").read_text() for kind in ("md", "tex"))
    for text in shown:
        assert "0.3000 ± 0.1414" in text.replace(r"$\pm$", "±")
        assert text.index("MF") < text.index("NGCF") < text.index("+0.6667") < text.index("0.015")
    assert command("report", tmp_path, "--metric", "NDCG@20").code == 0
    assert rows_of(tmp_path)[0]["setting"] == "NGCF"


def test_p_is_adjusted_for_the_number_of_entries(tmp_path):
    write_run(tmp_path, 0.9, [0.25, 0.25, 0.25], model="A")
    write_run(tmp_path, 0.5, [1, 0.75, 1], model="B")
    write_run(tmp_path, 0.1, [0.25, 0.25, 0.25], model="C")
    _, different, same = Report.of(tmp_path).boards[0].entries
    assert different.comparison.p == pytest.approx(2 * (1 - 8 / math.sqrt(66)))
    assert same.comparison == (0, 0, 1)


@given(st.lists(st.floats(0, 1), max_size=6), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_rule_does(p_values, alpha):
    rejected = 0
    while (
        rejected < len(p_values)
        and sorted(p_values)[rejected] * (len(p_values) - rejected) <= alpha
    ):
        rejected += 1
    kept = [p for p, adjusted in zip(p_values, holm(p_values), strict=True) if adjusted <= alpha]
    assert sorted(kept) == sorted(p_values)[:rejected]


@pytest.mark.parametrize("other", [{"data/fingerprint": "b"}, {"protocol": "paper"}])
def test_other_data_or_another_protocol_is_never_pooled(tmp_path, other):
    write_run(tmp_path, 0.1, [0, 1], seed=0)
    write_run(tmp_path, 0.2, [0, 1], other, seed=1)
    boards = Report.of(tmp_path).boards
    assert [[len(entry.jobs) for entry in board.entries] for board in boards] == [[1], [1]]


@pytest.mark.parametrize("key", ["data/weights", "data/features"])
def test_other_weights_or_features_make_another_row_and_another_path_does_not(tmp_path, key):
    for seed, content in enumerate("aab"):
        write_run(tmp_path, 1 - seed / 4, [0, 1], {key: content}, seed=seed, dataset__path=seed)
    assert names(tmp_path) == [f"{key}=a", f"{key}=b"]


def test_links_to_runs_are_followed_once(tmp_path):
    (chosen := tmp_path / "chosen").mkdir()
    (chosen / "run").symlink_to(write_run(tmp_path, 0.1, [0]))
    (chosen / "loop").symlink_to(chosen)
    assert names(chosen) == ["MF"]


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_names_and_test_figures_fit_a_narrow_terminal(command, tmp_path, monkeypatch, width):
    for seed in range(4):
        write_run(tmp_path, 0.1, [0.5, 0], model=f"youtubenet{seed % 2}", seed=seed)
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    (row,) = (line for line in command("report", ".").out.splitlines() if "youtubenet1" in line)
    assert "0.2500 ± 0.0000" in row


def test_a_copy_of_a_run_is_no_second_seed(tmp_path):
    shutil.copytree(write_run(tmp_path, 0.1, [0, 1]), tmp_path / "copy")
    assert len(Report.of(tmp_path).boards[0].entries[0].jobs) == 1


def test_entries_are_named_by_what_varies(tmp_path):
    write_run(tmp_path, 0.3, [0], model="MF", loss="CCL", train__lr=0.1, loss__margin=0.5)
    write_run(tmp_path, 0.2, [0], model="NGCF", loss="CCL", train__lr=0.1, loss__margin=0.5)
    write_run(tmp_path, 0.1, [0], model="NGCF", loss="CCL", train__lr=0.1, loss__margin=0.7)
    assert names(tmp_path) == ["MF margin=0.5", "NGCF margin=0.5", "NGCF margin=0.7"]


def test_runs_that_differ_get_different_names_whatever_their_commands(tmp_path):
    for rate in 0.1, 0.2:
        (write_run(tmp_path, rate, [0], train__lr=rate) / ".hydra/overrides.yaml").unlink()
    assert names(tmp_path) == ["train.lr=0.2", "train.lr=0.1"]


@pytest.mark.parametrize(
    ("metrics", "settings", "figure"),
    [
        (GOWALLA | {"protocol": "paper"}, {}, "0.1837"),
        (GOWALLA, {}, ""),
        (GOWALLA | {"protocol": "paper", "data/test": 217241}, {}, ""),
        (GOWALLA | {"protocol": "paper"}, {"model__embedding_dim": 128}, ""),
        (GOWALLA | {"protocol": "paper"}, {"loss": "MSE"}, ""),
    ],
)
def test_a_published_figure_shows_only_where_it_applies(
    command, tmp_path, metrics, settings, figure
):
    write_run(tmp_path, 0.1, [0], metrics, **{"loss": "CCL"} | settings)
    assert ("0.1837" in command("report", tmp_path).out) == bool(figure)
    assert rows_of(tmp_path)[0]["published"] == figure


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("metrics.json", None, "not finished"),
        ("metrics.json", "{", "metrics.json is damaged"),
        ("metrics.json", "{}", "has no data/fingerprint"),
        ("history.json", "3", "history.json is damaged"),
        (".hydra/overrides.yaml", "[", "overrides.yaml is damaged"),
    ],
)
def test_a_job_without_a_result_is_listed_beside_the_rest(command, tmp_path, name, content, cause):
    write_run(tmp_path, 0.1, [0, 1], model="MF")
    file = write_run(tmp_path, 0.2, [0, 1], model="NGCF") / name
    file.unlink() if content is None else file.write_text(content)
    done = command("report", tmp_path)
    assert (done.code, len(rows_of(tmp_path))) == (0, 1)
    for text in done.out, *((tmp_path / n).read_text() for n in ("leaderboard.md", "report.html")):
        assert cause in text


def test_users_text_stays_text(command, tmp_path):
    for value, name in enumerate(["=1+1", r"a|b_*c* \x{%}&<i>"]):
        write_run(tmp_path, value / 2, [0], {"data/name": "@log"}, model=name)
    assert r"a|b_*c* \x{%}&<i>" in command("report", tmp_path).out
    assert [rows_of(tmp_path)[1][key] for key in ("data", "setting")] == ["'@log", "'=1+1"]
    assert r"| a\|b\_\*c\* \\x{%}\&\<i\> |" in (tmp_path / "leaderboard.md").read_text()
    latex = r"a$|$b\_{*}c{*} \textbackslash{}x\{\%\}\&$<$i$>$"
    assert latex in (tmp_path / "leaderboard.tex").read_text()


def test_only_an_earlier_report_is_written_over(command, tmp_path):
    write_run(tmp_path, 0.1, [0])
    assert [command("report", tmp_path).code for _ in range(2)] == [0, 0]
    (tmp_path / "leaderboard.md").write_text("my notes")
    assert "is not a report's" in command("report", tmp_path).err
    assert (tmp_path / "leaderboard.md").read_text() == "my notes"
    assert command("report", tmp_path, "--output", "elsewhere").code == 0
    assert len(rows_of(tmp_path / "elsewhere")) == 1


def test_bad_input_gets_one_message(command, tmp_path):
    assert "absent is not a folder" in command("report", "absent").err
    assert "there are no runs" in command("report", ".").err
    write_run(tmp_path, 0.1, [0])
    message = "no job evaluated recall@5; choose from recall@20, ndcg@20"
    assert message in command("report", ".", "--metric", "recall@5").err
