"""Sweeps in this process: what is skipped, resumed, refused and reported."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from torchrec_gnn import Recommender, load_run
from torchrec_gnn.reporting import Report
from torchrec_gnn.training import Trainer

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = "-m", "model=mf", "train.epochs=1"


def results(folder):
    files = [*folder.glob("*/*.pt"), *folder.glob("*/metrics.json")]
    return {file: file.stat().st_mtime_ns for file in files}


def folders(sweep):
    return sorted(path.name for path in sweep.folder.glob("[0-9]*"))


def assert_same_weights(one, other):
    states = (load_run(folder).model.state_dict() for folder in (one, other))
    torch.testing.assert_close(*states, atol=0, rtol=0)


def test_a_sweep_goes_on_after_a_failure_and_its_jobs_equal_single_runs(train):
    options = "model.num_layers=1,-1,2", "train.epochs=1", "hydra.sweeper.max_batch_size=1"
    sweep = train("-m", *options, into="sweep")
    assert sweep.code == 1
    assert sweep.err.index("Error: model.num_layers=-1") < sweep.err.index("#2")
    assert "1 of 3 jobs failed" in sweep.err
    leaderboard = sweep.out[sweep.out.index("Setting") :]
    assert "num_layers=2" in leaderboard
    assert "1 (num_layers=-1): model.num_layers=-1: should be greater" in leaderboard
    assert_same_weights(sweep.folder / "2", train("model.num_layers=2", "train.epochs=1").folder)


def test_jobs_are_known_by_their_config_not_their_number(train):
    before = results(train(*QUICK, "seed=0,1").folder)
    again = train(*QUICK, "seed=7,1,0,7", "device=cpu", "wandb.project=other", "train.lr=0.001")
    assert (again.code, again.err.count("Skipping"), again.err.count("Training")) == (0, 3, 1)
    assert before.items() <= results(again.folder).items()
    assert folders(again) == ["0", "1", "2"]
    (entry,) = Report.of(again.folder).boards[0].entries
    assert [job.values["seed"] for job in entry.jobs] == [0, 1, 7]


def test_a_swept_incidental_key_makes_jobs_of_its_own(train):
    sweep = train(*QUICK, "device=cpu,auto")
    names = {entry.name for entry in Report.of(sweep.folder).boards[0].entries}
    assert names == {"device=cpu", "device=auto"}


def test_a_moved_sweep_goes_on_and_a_deleted_job_runs_again(train, tmp_path):
    before = results(train(*QUICK, "seed=0,1", into="first").folder)
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy/1")
    again = train(*QUICK, "seed=0,1", into="copy")
    assert (again.err.count("Skipping"), folders(again)) == (1, ["0", "1"])
    assert results(tmp_path / "first") == before


@pytest.mark.parametrize("stop", [KeyboardInterrupt, RuntimeError])
def test_a_broken_job_resumes(train, monkeypatch, stop):
    options, epoch = ("model=mf", "train.epochs=3"), Trainer.train_epoch

    def breaking(trainer):
        if trainer.epoch == 1:
            raise stop("gone")
        return epoch(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_epoch", breaking)
        broken = train("-m", *options, "seed=4", into="sweep")
    (problem,) = Report.of(broken.folder).problems
    if stop is KeyboardInterrupt:
        assert f"hydra.sweep.dir={broken.folder}" in broken.err
        assert "not finished" in problem.cause
    else:
        assert "RuntimeError: gone" in problem.cause
        assert "Traceback" in (broken.folder / "0/train.log").read_text()
    again = train("-m", *options, "seed=4", into="sweep")
    assert "after epoch 1" in again.err
    assert (again.code, Report.of(again.folder).problems) == (0, [])
    assert_same_weights(again.folder / "0", train(*options, "seed=4").folder)


def test_a_result_on_other_data_is_not_taken_for_finished(train, tmp_path):
    data = shutil.copytree(FIXTURES / "format_1/data", tmp_path / "data")
    options = *QUICK, "dataset=file", "dataset.path=data"
    before = results(train(*options).folder)
    with (data / "train.txt").open("a") as file:
        file.write("newcomer i0 i1\n")
    again = train(*options)
    assert (again.code, results(again.folder)) == (1, before)
    assert "the data has changed" in again.err


def test_a_key_that_some_options_lack_refuses_only_their_jobs(train):
    sweep = train(*QUICK, "loss=bpr,hinge", "loss.margin=0.5")
    report = Report.of(sweep.folder)
    assert report.problems == [("0", "bpr", "loss.margin is not an option")]
    assert report.boards[0].entries[0].name == "hinge"
    assert load_run(sweep.folder / "1").recipe["loss"]["margin"] == 0.5


@pytest.mark.parametrize("where", ["subdir=job_${hydra.job.num}", "dir=rate_${train.lr}"])
def test_interpolations_that_only_a_job_can_resolve(command, where):
    options = *QUICK, "train.lr=-1,0.01,0.1", "seed=${hydra:job.num}", "hydra.sweep.dir=s"
    first, second = (command("train", *options, f"hydra.sweep.{where}") for _ in range(2))
    assert "1 of 3 jobs failed" in first.err
    assert second.err.count("Skipping") == 2
    assert all(name in second.out for name in ("lr=-1", "lr=0.01", "lr=0.1"))


def test_a_key_that_follows_another_is_no_parameter_of_its_own(train):
    sweep = train(*QUICK, "train.lr=0.1,0.2", "loss.l2_weight=${train.lr}")
    assert Report.of(sweep.folder).boards[0].varied == ["train.lr"]


def test_damage_costs_no_more_than_it_must(train):
    sweep = train(*QUICK, "seed=0,1").folder
    for file in "0/job.json", "1/metrics.json":
        (sweep / file).write_text("{")
    again = train(*QUICK, "seed=0,1")
    assert f"To run this job afresh, delete {sweep / '1'}" in again.err
    assert [problem.folder for problem in Report.of(sweep).problems] == ["1"]


def test_a_job_whose_config_is_incomplete_is_listed(train):
    sweep = train(*QUICK, "dataset=file,demo")
    assert Report.of(sweep.folder).problems == [("0", "file", "dataset.path must be set")]
    assert folders(train(*QUICK, "dataset=demo,file")) == ["0", "1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("loss=bpr,hinge loss.margn=1", "loss.margn is not an option"),
        ("loss=bpr,hing", "there is no loss called 'hing'"),
        ("hydra/sweeper=optuna protocol=paper", "would tune on the test split"),
        ("hydra/sweeper=optuna protocol=paper hydra.sweep.subdir=t${hydra.job.num}", "would tune"),
        ("hydra/sweeper=optuna seed=0,1", "would only find the luckiest"),
    ],
)
def test_a_mistaken_command_starts_no_job(train, arguments, message):
    sweep = train(*QUICK, *arguments.split())
    assert (sweep.code, sweep.err.count("Error: "), folders(sweep)) == (1, 1, [])
    assert message in sweep.err


def test_a_format_2_sweep_is_served_reported_and_continued(train, command, tmp_path):
    data = shutil.copytree(FIXTURES / "format_1/data", tmp_path / "data")
    old = shutil.copytree(FIXTURES / "format_2", tmp_path / "old")
    for config in old.glob("*/config.yaml"):
        config.write_text(config.read_text().replace("DATA", str(data)))
    recorded = json.loads((old / "0/metrics.json").read_text())["test/recall@2"]
    assert torch.load(old / "0/model.pt")["format_version"] == 2
    assert load_run(old / "0").evaluate()["test/recall@2"] == recorded
    assert len(Recommender.load(old / "0").recommend("u0", k=99)) == 16 - 6
    assert f"{recorded:.4f}" in command("report", old).out
    options = "dataset=file dataset.path=data model=mf model.embedding_dim=4 train.epochs=5"
    again = train(
        "-m", *options.split(), "eval.ks=[2]", "eval.monitor=recall@2", "seed=0,1", into=old
    )
    assert (again.code, folders(again)) == (0, ["0", "1"])
    assert again.err.index("Skipping") < again.err.index("after epoch 5")
    assert command("report", old).code == 0
    assert train(f"train.resume={old / '0'}", "train.epochs=6").metrics["epochs"] == 6


def test_a_search_maximises_survives_failures_and_is_not_repeated(train):
    options = (
        *QUICK,
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=8",
        "train.lr=choice(1e-6,0,0.05)",
    )
    search = train(*options)
    assert search.code == 0
    assert "train.lr=0: should be greater" in search.err
    assert "train.lr: 0.05" in (search.folder / "optimization_results.yaml").read_text()
    assert [e.name for e in Report.of(search.folder).boards[0].entries] == ["lr=0.05", "lr=1e-06"]
    before = results(search.folder)
    assert results(train(*options).folder) == before
