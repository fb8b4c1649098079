"""A whole epoch of `torchrec-gnn train`, beside the peer's, which is scaled up from some steps."""

import argparse
import itertools
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import peers_of
from experiments.benchmarks.processes import run_python
from experiments.benchmarks.steps import stepper
from experiments.benchmarks.timing import Row, seconds

PEER_SECONDS = 5  # times `--seconds`
GPU_EPOCHS = 5


def epochs(options: argparse.Namespace) -> Iterator[Row]:
    for (name, width), recipe in itertools.product(options.cases, options.models):
        trainer = inputs.trainer(recipe, name, width, options)
        steps = {peer.name: stepper(trainer, peer.step) for peer in peers_of(trainer)}
        count, rounds = math.ceil(trainer.sampler.num_rows / trainer.batch_size), defaultdict(list)
        for step in stepper(trainer, trainer.step), *steps.values():
            step()  # warms the peers up, and compiles the kernels for the command
        for _ in range(options.rounds):
            ours = _epoch(recipe, name, width, options)
            for peer, step in steps.items():
                rounds[peer].append((ours, count * seconds(step, PEER_SECONDS * options.seconds)))
        for peer, times in rounds.items():
            yield Row(f"`{recipe}` epoch", f"{name}, {width}", peer, times)


def _epoch(recipe: str, name: str, width: int, options: argparse.Namespace) -> float:
    """On the CPU the first, so it also sorts the graph and loads the kernels. On a GPU, starting
    CUDA's libraries takes longer than an epoch, so it is the median of several.
    """
    with tempfile.TemporaryDirectory() as folder:
        inputs.write_splits(name, options, Path(folder))
        data = "dataset=file", f"dataset.path={json.dumps(folder)}"
        rest = (
            "dataset.cache=false",
            f"train.epochs={1 if options.device == 'cpu' else GPU_EPOCHS}",
            "wandb.mode=disabled",
            f"hydra.run.dir={json.dumps(folder)}",
        )
        run_python(
            "-m",
            "torchrec_gnn",
            "train",
            *inputs.overrides(recipe, name, width, options),
            *data,
            *rest,
        )
        return json.loads(Path(folder, "metrics.json").read_text())["time/epoch_s"]
