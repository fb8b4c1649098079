"""What a command costs beyond training: start-up, saving, logging, a sweep's overhead, serving."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import torch

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import scripts
from experiments.benchmarks.processes import run_python
from experiments.benchmarks.steps import stepper
from experiments.benchmarks.timing import Row, race
from torchrec_gnn.tensor_files import save_tensors
from torchrec_gnn.training import WandbSettings, WandbTracker

SWEEP_JOBS = 10
command = partial(run_python, "-m", "torchrec_gnn")
script = partial(run_python, scripts.__file__)


def commands(options: argparse.Namespace) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, WANDB_MODE="offline", WANDB_ERROR_REPORTING="false"),
    ):
        yield _sweep_overhead(Path(scratch), options)
        yield _logging(Path(scratch), options)
        for name, width in options.cases:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            for work, peer, rounds in _on(name, width, folder, options):
                yield Row(work, f"{name}, {width}", peer, rounds)


def _on(name: str, width: int, folder: Path, options: argparse.Namespace) -> Iterator[tuple]:
    inputs.write_splits(name, options, folder)
    settings = ["dataset=file", f"dataset.path={folder}", f"model.embedding_dim={width}"]
    settings += [
        "model=lightgcn",
        "protocol=paper",
        "train.epochs=0",
        "dataset.cache=false",
        "eval.ks=[20]",
        "wandb.mode=disabled",
    ]

    def fresh() -> str:
        return tempfile.mkdtemp(dir=folder)

    def train() -> None:
        command("train", *settings, f"hydra.run.dir={fresh()}")

    peer = "plain script"
    yield "`train`, 0 epochs", peer, race(train, partial(script, "train", folder, width), options)
    command("train", *settings, f"hydra.run.dir={(run := folder / 'run')}")
    for label, asked in ("one user", ["--user", "0"]), ("all users", ["--all"]):
        ours, theirs = (
            partial(command, "recommend", run, *asked),
            partial(script, "recommend", folder, *asked[1:]),
        )
        yield f"`recommend`, {label}", peer, race(ours, theirs, options)
    export = partial(script, "export", folder)
    yield (
        "`export`",
        peer,
        race(lambda: command("export", run, "--output", fresh()), export, options),
    )

    trainer = inputs.trainer("lightgcn", name, width, options)
    stepper(trainer, trainer.step)()
    file = folder / "checkpoint.pt"

    def plain_save() -> None:
        with file.open("wb") as stream:
            torch.save([trainer.learnt.state_dict(), trainer.optimizer.state_dict()], stream)
            os.fsync(stream.fileno())

    saving = race(lambda: save_tensors(trainer.state_dict(), file), plain_save, options)
    yield "Checkpoint", "`torch.save`, synced", saving


def _sweep_overhead(scratch: Path, options: argparse.Namespace) -> Row:
    """From the end of one job to the end of the next, less training and evaluating."""
    rounds = []
    for number in range(options.rounds):
        sweep = scratch / f"sweep{number}"
        seeds = f"seed=range({SWEEP_JOBS + 1})"
        command(
            "train", "-m", seeds, "model=lightgcn", "train.epochs=1", f"hydra.sweep.dir={sweep}"
        )
        files = [sweep / str(job) / "metrics.json" for job in range(SWEEP_JOBS + 1)]
        metrics = [json.loads(file.read_text()) for file in files[1:]]
        work = sum(job["time/epoch_s"] + 2 * job["time/eval_s"] for job in metrics)
        rounds.append(
            ((files[-1].stat().st_mtime - files[0].stat().st_mtime - work) / SWEEP_JOBS, 1.0)
        )
    return Row("A sweep job's overhead, W&B offline", "demo", "the target", rounds)


def _logging(scratch: Path, options: argparse.Namespace) -> Row:
    tracker = WandbTracker(WandbSettings(mode="offline"), scratch)
    tracker.start({})
    row = {"epoch": 1.0} | {f"val/metric@{k}": 0.5 for k in range(25)}
    rounds = race(partial(tracker.log, row), partial(tracker.run.log, row), options)
    tracker.finish({}, None)
    return Row("Logging an epoch", "26 numbers", "`wandb.log`", rounds)
