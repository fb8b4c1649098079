"""Whole commands that end in a good model, beside one epoch of tuned PyG's LightGCN."""

import argparse
import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmarks import inputs
from experiments.benchmarks.epochs import PEER_SECONDS
from experiments.benchmarks.plain import peers_of
from experiments.benchmarks.processes import run_python
from experiments.benchmarks.steps import stepper
from experiments.benchmarks.timing import Row, seconds

COMMANDS = (
    "model=chebycf protocol=paper",
    "experiment=fast protocol=refit",
    "model=hybrid protocol=refit",
)


def recipes(options: argparse.Namespace) -> Iterator[Row]:
    for name in options.names:
        trainer = inputs.trainer("lightgcn", name, 64, options)
        (peer,) = peers_of(trainer)
        step = stepper(trainer, peer.step)
        count = math.ceil(trainer.sampler.num_rows / trainer.batch_size)
        step()
        for command in COMMANDS:
            rounds = []
            for _ in range(options.rounds):
                ours, recall = _whole(command, name, options)
                rounds.append((ours, count * seconds(step, PEER_SECONDS * options.seconds)))
            work = f"`{command}`, to Recall@20 {recall:.4f}"
            yield Row(work, name, f"an epoch of {peer.name}", rounds)


def _whole(command: str, name: str, options: argparse.Namespace) -> tuple[float, float]:
    """Seconds from start to exit, and test recall."""
    with tempfile.TemporaryDirectory() as folder:
        inputs.write_splits(name, options, Path(folder))
        places = (f"{key}={json.dumps(folder)}" for key in ("dataset.path", "hydra.run.dir"))
        rest = "dataset=file", "dataset.cache=false", "wandb.mode=disabled"
        arguments = *command.split(), *rest, *places, f"device={options.device}"
        taken = run_python("-m", "torchrec_gnn", "train", *arguments).seconds
        return taken, json.loads(Path(folder, "metrics.json").read_text())["test/recall@20"]
