"""Two ranks on gloo, over loopback, against one process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as mp

from experiments.composing import job, train
from experiments.grid import planted_clusters
from torchrec_gnn import InputError, fit, load_run
from torchrec_gnn.cli.torchrun import Stopped, _stopped
from torchrec_gnn.data.cache import cached
from torchrec_gnn.models import MF
from torchrec_gnn.ranks import Ranks
from torchrec_gnn.training.testing import measure

SAMPLED = "train.route=sampled train.fanout=3"
RECIPES = [
    "model=lightgcn train.clip_norm=0.01",
    f"model=lightgcn {SAMPLED} sampler=dns",
    "model=ngcf model.node_dropout=0.1",
    f"model=ngcf {SAMPLED} loss=bce",
    f"model=sage {SAMPLED} loss=ssm sampler=in_batch",
    "model=mf loss=ccl sampler.num_negatives=3 train.sparse_updates=true",
    "model=ultragcn loss.user_weight=0.1 loss.dropout=0.1 sampler.num_negatives=2",
    "model=simplex model.bias=true model.pooling=user_attention",
    "model=youtubenet train.route=sampled loss=multinomial",
    "model=pinsage sampler.curriculum=false sampler.num_negatives=5 train.route=sampled",
    "model=pinsage features",
    # These cannot be divided.
    f"model=xsimgcl {SAMPLED}",
    "model=sgl sampler=mixgcf",
    "model=multvae model.embedding_dim=16",
    "model=hybrid model.embedding_dim=16 protocol=refit",
]


def trained(recipe, **options):
    data = planted_clusters()
    if "features" in recipe:
        # With tied singular values, the start would depend on the number of threads.
        features = torch.randn(data.num_items, 70, generator=torch.Generator().manual_seed(0))
        data = data.with_features(data.items.ids, features)
    short = "train.epochs=2", "train.max_steps=3", "train.batch_size=31", "device=cpu"
    return data, *train(job(*recipe.replace("features", "").split(), *short), data, **options)


def as_rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    results = {}
    for recipe in RECIPES:
        _, model, _, metrics = trained(recipe, distributed=True)
        results[recipe] = model.state_dict(), metrics
    if rank:
        with pytest.raises(InputError, match="rank 1 has seed=1, and rank 0 has 0"):
            fit(MF(4, 4), planted_clusters(), seed=1, distributed=True)
    else:
        with pytest.raises(InputError, match="built for 4 users"):
            fit(MF(4, 4), planted_clusters(), seed=0, distributed=True)
    gathered = Ranks(rank, 2).gathered(torch.ones(2 * rank, 3))
    assert [part.tolist() for part in gathered] == [[], [[1] * 3] * 2]
    torch.save(results, f"{folder}/{rank}.pt")


def test_two_ranks_give_one_processes_weights_and_metrics(tmp_path):
    ranks = mp.spawn(as_rank, (tmp_path,), nprocs=2, join=False)
    alone = {recipe: trained(recipe) for recipe in RECIPES}
    while not ranks.join():
        pass
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    for recipe, (data, model, loss, _) in alone.items():
        weights, metrics = first[recipe]
        named = {"msg": lambda text, recipe=recipe: f"{recipe}: {text}"}
        torch.testing.assert_close(second[recipe][0], weights, atol=0, rtol=0, **named)
        # Adam's first steps are 1e-3 or more in every entry.
        torch.testing.assert_close(weights, model.state_dict(), atol=5e-5, rtol=1e-4, **named)
        model.load_state_dict(weights)
        protocol, pairs = (
            ("refit", data.train_and_valid) if "refit" in recipe else ("validation", data.train)
        )
        graph = data.graph_on("cpu", pairs)
        again, _ = measure(model, loss.ranking_score, graph, data, protocol, job().eval)
        tested = [key for key in again if key.startswith("test/")]
        assert [metrics[key] for key in tested] == [again[key] for key in tested], recipe


def torchrun(*arguments, cwd):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"
    command = sys.executable, "-m", "torch.distributed.run", *launch, "-m", "torchrec_gnn", "train"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.Popen([*command, *arguments], cwd=cwd, env=environment, **pipes)


OPTIONS = "model=lightgcn", *SAMPLED.split(), "train.max_steps=4", "train.patience=null"


def kill_after_a_checkpoint(killed, tmp_path):
    started = torchrun(*OPTIONS, "device=cpu", "hydra.run.dir=run", cwd=tmp_path)
    while not (tmp_path / "run" / "checkpoint.pt").exists():
        assert started.poll() is None, started.communicate()
        time.sleep(0.02)
    ranks = psutil.Process(started.pid).children()
    next(rank for rank in ranks if rank.environ()["RANK"] == killed).send_signal(signal.SIGKILL)
    _, err = started.communicate(timeout=60)
    assert started.returncode != 0
    return next(line for line in err.splitlines() if "another rank has ended" in line)


@pytest.mark.slow
def test_the_second_rank_tells_of_the_firsts_death(tmp_path):
    said = kill_after_a_checkpoint("0", tmp_path)
    assert said.startswith("Rank 1: Error")
    assert said.endswith(f"train.resume={tmp_path / 'run'}")


def test_being_stopped_is_not_taken_for_a_broken_cache(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(torch, "load", lambda *_, **__: _stopped())
    with pytest.raises(Stopped):
        cached([], {}, planted_clusters)


@pytest.mark.slow
def test_a_killed_rank_ends_the_job_which_resumes_on_any_number(train, tmp_path):
    assert f"train.resume={tmp_path / 'run'}" in kill_after_a_checkpoint("1", tmp_path)
    done = torch.load(tmp_path / "run" / "checkpoint.pt")["trainers"]["choose"]["epoch"]
    rest = "train.resume=run", f"train.epochs={done + 2}"
    resumed = torchrun(*rest, "wandb.mode=offline", cwd=tmp_path)
    whole, alone = train(*OPTIONS, rest[1], "device=cpu", into="whole"), train(*rest, into="alone")
    out, err = resumed.communicate(timeout=120)
    assert (resumed.returncode, out.count("Test metrics"), err.count("Resuming")) == (0, 1, 1), err
    (folder,) = tmp_path.glob("outputs/*/*")
    assert len(list(folder.glob("wandb/offline-run-*"))) == 1
    assert json.loads((folder / "metrics.json").read_text())["epochs"] == done + 2
    for run in folder, alone.folder:
        torch.testing.assert_close(
            load_run(run).embed(), load_run(whole.folder).embed(), atol=1e-4, rtol=0
        )


def test_a_sweep_is_refused_under_torchrun(train, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "torchrun shares one job" in train("-m", "seed=0,1").err
