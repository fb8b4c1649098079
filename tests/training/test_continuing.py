"""Runs that go on: after a crash, from an older release, on all the data, or on tomorrow's."""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from experiments.composing import job, trained_models
from experiments.composing import train as train_on
from tests.helpers import clusters, id_pairs, one_in
from torchrec_gnn import InputError, Recommender, fit, load_run
from torchrec_gnn.data import Dataset
from torchrec_gnn.models import MF

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"
OPTIONS = "model=mf", "train.epochs=12", "device=cpu"


def assert_same_weights(one, other):
    states = (load_run(folder).model.state_dict() for folder in (one, other))
    torch.testing.assert_close(*states, atol=0, rtol=0)


@pytest.mark.slow
def test_a_run_killed_at_any_moment_resumes(train, tmp_path):
    whole, chance = train(*OPTIONS, into="whole"), random.Random(0)
    command = [sys.executable, "-m", "torchrec_gnn", "train", *OPTIONS, "hydra.run.dir=run"]
    for awaited, more in ("config.yaml", []), ("checkpoint.pt", ["train.resume=run"]):
        with subprocess.Popen([*command, *more], stderr=subprocess.DEVNULL) as process:
            while not (tmp_path / "run" / awaited).exists():
                assert process.poll() is None
                time.sleep(0.002)
            time.sleep(chance.random() * 0.2 * bool(more))
            process.kill()
    assert train("train.resume=run").code == 0
    assert_same_weights(whole.folder, "run")


def early_moments(folder, monkeypatch, run):
    """A copy of the folder in each state that it has up to the first checkpoint."""
    copies = {}

    def copying(function):
        def call(*arguments, **options):
            if folder.exists() and not (folder / "checkpoint.pt").exists():
                files = {
                    p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()
                }
                copies[frozenset(files)] = files
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in "open", "replace", "fsync":
            patch.setattr(os, name, copying(getattr(os, name)))
        run()
    return list(copies.values())


def restore(folder, files):
    shutil.rmtree(folder)
    folder.mkdir()
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_a_kill_before_the_first_checkpoint_never_costs_the_folder(
    train, tmp_path, monkeypatch, sweep
):
    options = *sweep, "model=mf", "train.epochs=1", "dataset=file", f"dataset.path={FORMAT_1}/data"
    folder = tmp_path / "run" / ("0" if sweep else "")
    moments = early_moments(folder, monkeypatch, lambda: train(*options))
    whole = shutil.copytree(folder, tmp_path / "whole")
    for files in moments:
        restore(folder, files)
        # Once it has said anything, a single run has its config, and needs no options.
        is_resumed = not sweep and Path("train.log") in files
        assert train(*(["train.resume=run"] if is_resumed else options)).code == 0, list(files)
        assert_same_weights(whole, folder)
    assert len(moments) > 5


def test_a_run_killed_while_torch_is_imported_resumes(train, tmp_path):
    (tmp_path / "torch.py").write_text("import os; os.kill(os.getpid(), 9)")
    command = [sys.executable, "-m", "torchrec_gnn", "train", "model=mf", "train.epochs=1"]
    assert subprocess.run([*command, "hydra.run.dir=run"]).returncode == -9
    assert train("train.resume=run").code == 0
    assert type(load_run("run").model) is MF


def test_a_run_that_meets_a_full_disk_resumes(train):
    train("model=mf", "train.epochs=3", "device=cpu")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))  # a write then fails part-way
    try:
        failed = train("train.resume=run", "train.epochs=12")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (failed.code, "could not write" in failed.err) == (1, True)
    assert "after epoch 3" in train("train.resume=run").err
    assert_same_weights(train(*OPTIONS, into="whole").folder, "run")


def test_format_1_opens_serves_and_resumes(train, tmp_path):
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    assert torch.load(old / "model.pt")["format_version"] == 1
    recorded, again = json.loads((old / "metrics.json").read_text()), load_run(old).evaluate()
    for key in "test/recall@2", "test/ndcg@2", "test/coverage@2", "data/fingerprint":
        assert again[key] == recorded[key]
    assert len(Recommender.load(old).recommend("u0", k=99)) == 16 - 6
    resumed = train("train.resume=old", "dataset=file", "dataset.path=old/data", "train.epochs=7")
    assert "after epoch 5" in resumed.err
    assert resumed.metrics["epochs"] == 7
    options = "dataset=file", "dataset.path=old/data", "model.embedding_dim=4", "train.epochs=0"
    options += ("model=lightgcn",)
    assert_same_weights(old, train(*options, "train.init_from=old", into="warm").folder)


@pytest.mark.parametrize("target", ["os.mkdir", "torchrec_gnn.files.os.mkdir"])
def test_resuming_calls_nothing_foreign_without_trust(train, tmp_path, target):
    config = train("train.epochs=1", into="theirs").folder / "config.yaml"
    text = config.read_text().replace("torchrec_gnn.samplers.SharedPopularitySampler", target)
    config.write_text(text)
    assert f"uses {target}; add trust=true" in train("train.resume=theirs").err
    assert "is not an option" in train("train.resume=theirs", "trust=true").err


def test_resuming_resolves_nothing_in_the_config(train, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    config = train("train.epochs=1", into="theirs").folder / "config.yaml"
    config.write_text(
        config.read_text().replace("experiment: null", "experiment: ${oc.env:SECRET}")
    )
    assert "hunter2" not in (train("train.resume=theirs").folder / "config.yaml").read_text()


def as_in_format_3(run):
    saved = torch.load(run / "model.pt")
    del saved["tested_weights"]
    torch.save(saved, run / "model.pt")


def test_the_final_model_learns_every_pair(tmp_path):
    data, settings = clusters(), {"epochs": 10, "lr": 0.01}
    tested, final = (
        fit(MF(120, 80), data, train=settings, protocol=name, folder=tmp_path / name).metrics
        for name in ("validation", "final")
    )
    assert final["test/recall@20"] == tested["test/recall@20"]
    assert final["data/train"] == 120 * 12
    by_hand = replace(data, train=data.all_pairs, valid_is_supplied=True)
    same = {"epochs": final["best_epoch"], "lr": 0.01}
    fit(model := MF(120, 80), by_hand, train=same, eval={"every": 99}, protocol="paper")
    torch.testing.assert_close(load_run(tmp_path / "final").model.state_dict(), model.state_dict())
    as_in_format_3(tmp_path / "final")
    with pytest.raises(InputError, match="learnt the test pairs too"):
        load_run(tmp_path / "final").evaluate()


def two_days():
    """Each day has users and items that the other lacks, so that the positions shift."""
    pairs = sorted(id_pairs(clusters(), "all_pairs"))
    days = (
        [(u, i) for n, (u, i) in enumerate(pairs) if n % 3 and u != "u1" and i != "i1"],
        [(u, i) for u, i in pairs if u != "u50" and i != "i50"],
    )
    return [Dataset.from_log("day", list(zip(*day, strict=True))) for day in days]


@pytest.mark.parametrize("name", one_in(3, [*trained_models(), "simplex model.bias=true"]))
def test_a_warm_start_carries_rows_by_id(tmp_path, name):
    yesterday, today = two_days()
    options = f"model={name} device=cpu".split()
    if name in ("cosinegcn", "hybrid"):  # a warm start changes the splits, and so the spectrum
        options.append("model.spectral_init=0")
    old = train_on(job(*options, "train.epochs=2"), yesterday, folder=tmp_path)[0]
    fresh, warm = (
        train_on(job(*options, "train.epochs=0", f"train.init_from={start}"), today)[0].state_dict()
        for start in ("null", tmp_path)
    )
    assert old.rows.keys() & warm.keys()
    for key, before in old.state_dict().items():
        if key in old.fitted:
            continue
        if (side := old.rows.get(key)) not in ("user", "item"):
            assert torch.equal(warm[key], before), key
            continue
        earlier = dict(zip(getattr(yesterday, f"{side}s").ids, before, strict=True))
        for row, id_ in enumerate(getattr(today, f"{side}s").ids):
            assert torch.equal(warm[key][row], earlier.get(id_, fresh[key][row])), (key, id_)


@pytest.mark.parametrize("protocol", ["validation", "refit", "final", "final of format 3"])
def test_a_warm_start_is_never_tested_on_what_it_learnt(tmp_path, protocol):
    yesterday, today = two_days()
    old, new = tmp_path / "old", tmp_path / "new"
    fit(
        MF(yesterday.num_users, yesterday.num_items),
        yesterday,
        train={"epochs": 1},
        protocol=protocol.split()[0],
        folder=old,
    )
    if protocol == "final of format 3":
        as_in_format_3(old)
    model = MF(today.num_users, today.num_items)
    fit(model, today, train={"epochs": 1, "init_from": old}, protocol="validation", folder=new)
    part = {"refit": "train_and_valid", "final of format 3": "all_pairs"}.get(protocol, "train")
    learnt, used = id_pairs(yesterday, part), load_run(new).dataset
    assert id_pairs(today, "test") & learnt
    known = id_pairs(yesterday, "all_pairs")
    for split in "valid", "test":
        kept = id_pairs(yesterday, split) & id_pairs(today, "all_pairs")
        assert id_pairs(used, split) == (kept | (id_pairs(today, split) - known)) - learnt
    assert id_pairs(used, "all_pairs") == id_pairs(today, "all_pairs")
    shutil.rmtree(old)
    fit(
        model,
        today,
        train={"epochs": 2, "init_from": old, "resume": new},
        protocol="validation",
        folder=new,
    )
    assert load_run(new).dataset.fingerprint == used.fingerprint


def test_a_chain_of_warm_starts_remembers_what_was_learnt(tmp_path):
    def start(data, folder, **options):
        model = MF(data.num_users, data.num_items)
        fit(model, data, folder=tmp_path / folder, **options)

    first, other = clusters(), clusters(seed=1)
    start(first, "a", train={"epochs": 0}, protocol="refit")
    start(other, "b", train={"epochs": 0, "init_from": tmp_path / "a"})
    with pytest.raises(InputError, match="no others are left"):
        start(first, "c", train={"epochs": 0, "init_from": tmp_path / "b"})
