"""`report` on a small and a large sweep, beside what one would write with pandas."""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from experiments.benchmarks import inputs
from experiments.benchmarks.commands import command
from experiments.benchmarks.plain import report as plain_report
from experiments.benchmarks.processes import run_python
from experiments.benchmarks.timing import Row, race
from torchrec_gnn.files import BREAKDOWN, CONFIG, CONFIG_HEADER, HISTORY, METRICS, PER_USER

NUM_JOBS, SEEDS, EPOCHS = (24, 600), 3, 100


def reports(options: argparse.Namespace) -> Iterator[Row]:
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            inputs.write_splits(name, options, Path(scratch))
            run = Path(scratch, "run")
            settings = f"dataset.path={scratch}", f"hydra.run.dir={run}", "wandb.mode=disabled"
            command("train", "dataset=file", "model=mf", "train.epochs=1", *settings)
            for count in NUM_JOBS:
                sweep = _copied(run, Path(scratch, str(count)), count)
                peer = partial(run_python, plain_report.__file__, sweep, scratch)
                times = race(partial(command, "report", sweep), peer, options)
                yield Row(f"`report`, {count} jobs", name, "pandas and Plotly Express", times)


def _copied(run: Path, sweep: Path, count: int) -> Path:
    """One real run's files, under other rates and seeds, and with its users in other orders."""
    config, rng = yaml.safe_load((run / CONFIG).read_bytes()), np.random.default_rng(0)
    (row,) = json.loads((run / HISTORY).read_bytes())
    history = json.dumps([row | {"epoch": epoch + 1} for epoch in range(EPOCHS)])
    recalls = np.load(run / PER_USER)["recall@20"]
    for number in range(count):
        (folder := sweep / str(number) / ".hydra").mkdir(parents=True)
        config["seed"], config["train"]["lr"] = number % SEEDS, (1 + number // SEEDS) / 1000
        (folder / "overrides.yaml").write_text(f"- train.lr={config['train']['lr']}")
        (folder.parent / CONFIG).write_bytes(CONFIG_HEADER + yaml.safe_dump(config).encode())
        (folder.parent / HISTORY).write_text(history)
        np.savez(
            folder.parent / PER_USER, allow_pickle=False, **{"recall@20": rng.permutation(recalls)}
        )
        for file in METRICS, BREAKDOWN:
            shutil.copy(run / file, folder.parent)
    return sweep
