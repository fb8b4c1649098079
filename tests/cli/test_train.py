import inspect
from pathlib import Path

import pytest
import torch
import yaml
from hydra import compose, initialize_config_module
from hydra.utils import get_object

from torchrec_gnn import load_run
from torchrec_gnn.training import EvalSettings, TrainSettings, WandbSettings

CONF = Path(__file__).parents[2] / "conf"


def composed(*overrides):
    with initialize_config_module("torchrec_gnn.conf", version_base="1.3"):
        return compose("config", list(overrides))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_default_run_beats_popularity_and_reports_both(train):
    run = train("train.epochs=10")
    assert run.code == 0
    metrics = run.metrics
    assert metrics["test/recall@20"] > 2 * metrics["popularity/recall@20"]
    assert f"{metrics['popularity/recall@20']:.4f}" in run.out
    assert "generated" in run.out
    assert "Epoch 10" in run.err
    assert "Epoch 10" in (run.folder / "train.log").read_text()
    promised = "val/ndcg@20 protocol best_epoch time/epoch_s time/eval_s data/users data/items"
    assert {*promised.split(), "data/train", "data/fingerprint"} <= set(metrics)
    assert yaml.safe_load((run.folder / ".hydra/overrides.yaml").read_text()) == ["train.epochs=10"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=lightgnc", "no model called 'lightgnc'; choose from bspm, chebycf"),
        ("experiment=none", "no experiment called 'none'"),
        ("train.epoch=1", "train.epoch is not an option; did you mean epochs?"),
        ("+train.epoch=1", "train.epoch is not an option; did you mean epochs?"),
        ("+sede=1", "sede is not an option; did you mean seed?"),
        ("+model.layers=2", "model.layers is not an option; did you mean num_layers?"),
        ("+loss.margin=1", "loss.margin is not an option"),
        ("model=mf model.num_layers=2", "model.num_layers is not an option"),
        ("model.num_layers=-1", "model.num_layers=-1: should be greater than or equal to 1"),
        ("model.embedding_dim=1", "model.embedding_dim=1: should be greater than or equal to 2"),
        (
            "model=lightgcn model.layer_weights=[1,2]",
            "model.layer_weights=[1.0, 2.0]: should be 4 numbers",
        ),
        (
            "model=lightgcn model.normalization=sym",
            "model.normalization='sym': should be 'sqrt', 'left'",
        ),
        ("model.init=-1", "model.init=-1: should be 'xavier' or greater than 0"),
        ("model._target_=absent.Model", "model._target_=absent.Model cannot be imported"),
        ("train.lr=0", "train.lr=0: should be greater than 0"),
        ("train.lr=nan", "train.lr=nan"),
        ("train.epochs=true", "train.epochs=True: should be a number"),
        ("train.epochs=1.5", "train.epochs=1.5: should be a valid integer"),
        (
            "train.batch_size=0",
            "train.batch_size=0: should be greater than or equal to 1 or 'auto'",
        ),
        ("sampler.num_negatives=0", "sampler.num_negatives=0"),
        ("loss.l2_weight=-1", "loss.l2_weight=-1"),
        ("protocol=test", "protocol='test': should be 'validation', 'refit', 'final' or 'paper'"),
        ("device=cuda:99", "device=cuda:99: PyTorch finds"),
        ("eval.ks=[0,20]", "eval.ks=0"),
        ("eval.monitor=recall@12", "eval.monitor=recall@12 is not evaluated"),
        ("wandb.project=a/b", "wandb.project='a/b'"),
        ("dataset.holdout=0", "needs a hold-out"),
        ("dataset=file", "dataset.path must be set"),
        ("dataset=file dataset.path=absent", "absent does not exist"),
        ("train.resume=absent", "train.resume=absent: that is not a run folder"),
        ("seed=0,1", "--multirun"),
        ("seed=[", "seed=["),
        ("model=lightgcn train.lr=1e30", "not finite"),
    ],
)
def test_bad_input_gets_one_message(train, arguments, message):
    run = train(*arguments.split())
    assert run.code == 1
    assert message in run.err
    assert run.err.count("Error: ") == 1
    assert "Traceback" not in run.err
    assert not (run.folder / "metrics.json").exists()


def test_a_finished_run_is_never_overwritten(train):
    before = contents(train("train.epochs=1").folder)
    again = train("train.epochs=1", "seed=1")
    assert "already holds a run" in again.err
    assert contents(again.folder) == before


def test_someone_elses_config_is_never_overwritten(train, tmp_path):
    (tmp_path / "config.yaml").write_text("mine: 1\n")
    assert "is not a run's" in train("train.epochs=1", into=".").err
    assert (tmp_path / "config.yaml").read_text() == "mine: 1\n"


@pytest.mark.parametrize("repeat_options", [False, True])
def test_resume_inherits_the_config(train, tmp_path, monkeypatch, repeat_options):
    (tmp_path / "train.txt").write_text("a w x y\nb x y z\nc w z\n")
    (tmp_path / "test.txt").write_text("a z\nc x\n")
    options = ["model=mf", "seed=3", "dataset=file", "dataset.path=.", "train.lr=0.1"]
    whole = train(*options, "train.epochs=4", into="whole")
    half = train(*options, "train.epochs=2", into="half")
    if not repeat_options:
        monkeypatch.chdir(whole.folder)
    given = options if repeat_options else []
    rest = train(*given, "train.epochs=4", f"train.resume={half.folder}", into=tmp_path / "rest")
    assert "after epoch 2" in rest.err
    tables = [load_run(run.folder).model.tables for run in (whole, rest)]
    torch.testing.assert_close(*tables, atol=0, rtol=0)


@pytest.mark.parametrize("change", ["model=mf", "train.lr=0.5", "dataset.seed=1"])
def test_a_refused_resume_leaves_the_run_as_it_was(train, change):
    def kept(folder):
        return {path: raw for path, raw in contents(folder).items() if path.suffix != ".log"}

    before = kept(train("train.epochs=1").folder)
    refused = train("train.resume=run", change)
    assert "cannot resume run: it has" in refused.err
    assert kept(refused.folder) == before


def test_config_defaults_equal_the_python_ones():
    config = composed("model=lightgcn")
    for group, settings in (
        ("train", TrainSettings),
        ("eval", EvalSettings),
        ("wandb", WandbSettings),
    ):
        assert config[group] == settings().model_dump()
    for group in "model", "loss", "sampler":
        for file in (CONF / group).glob("*.yaml"):
            options = dict(composed("model=lightgcn", f"{group}={file.stem}")[group])
            cls = get_object(options.pop("_target_"))
            defaults = {}
            for base in reversed(cls.__mro__):
                parameters = inspect.signature(base.__init__).parameters
                defaults |= {name: parameter.default for name, parameter in parameters.items()}
            assert options == {name: defaults[name] for name in options}


@pytest.mark.parametrize(
    ("dataset", "batch_size"), [("gowalla", 2048), ("yelp2018", 2048), ("amazon_book", 8192)]
)
def test_the_lightgcn_presets(dataset, batch_size):
    config = composed(f"experiment=lightgcn_{dataset}")
    assert (config.dataset.name, config.train.batch_size) == (dataset, batch_size)
    assert (config.model.num_layers, config.model.init, config.sampler.epoch) == (3, 0.1, "user")


@pytest.mark.slow
def test_lightgcn_follows_the_authors_curve_on_gowalla(train, data_root):
    options = "experiment=lightgcn_gowalla", "protocol=paper", "train.epochs=5"
    run = train(*options, f"data_root={data_root}")
    # Ours runs about 0.004 ahead of their log; see docs/results.md.
    assert -0.004 < run.metrics["test/recall@20"] - 0.1071 < 0.005
    assert run.metrics["data/train"] == 810_128
    assert "chosen on the test split" in run.out


def test_a_relative_path_that_is_a_number(train, tmp_path):
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024/train.txt").write_text("a x y\n")
    (tmp_path / "2024/test.txt").write_text("a z\n")
    run = train("dataset=file", "dataset.path=2024", "train.epochs=1", "hydra.job.chdir=true")
    assert run.metrics["data/items"] == 3
