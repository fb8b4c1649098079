"""Time, memory and recall of whole commands on generated logs, for docs/scaling.md, on Linux."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from experiments.planted import planted_pairs
from torchrec_gnn.serving.parquet import write_parquet

COMMON = (
    "dataset=file dataset.test=0.05 dataset.holdout=0.02 train.route=sampled train.batch_size=1024 "
    "train.epochs=2 eval.test_users=10000 eval.ks=[20] wandb.mode=disabled"
).split()
RECIPES = {
    "lightgcn": ["model.num_layers=2", "train.lr=0.03"],
    "pinsage": ["model.skip=false", "train.warmup_epochs=0", "eval.item_to_item=false"],
}


def write_log(pairs: int, path: Path) -> None:
    users, items = planted_pairs(pairs)[0].numpy()
    write_parquet([pd.DataFrame({"user": users, "item": items})], path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.large_graphs", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for torchrec-gnn train")
    parser.add_argument("--folder", type=Path, required=True, help="for the logs and the runs")
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10, 50], help="of pairs")
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--steps", type=int, default=1000, help="in each of two epochs")
    parser.add_argument("--write", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_log(options.write, options.folder)
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Pairs | Model | Whole command | Training | Peak memory | Recall@20 | Popularity's |")
    for millions in options.millions:
        log = options.folder / f"{millions:g}.parquet"
        if not log.exists():  # apart, as a child's peak memory starts at its parent's
            writing = f"--write={round(millions * 1e6)}", f"--folder={log}"
            subprocess.run([sys.executable, "-m", __spec__.name, *writing], check=True)
        for model in options.models:
            run = options.folder / f"{model}-{millions:g}-{time.time_ns()}"
            places = (
                f"dataset.path={log}",
                f"hydra.run.dir={run}",
                f"train.max_steps={options.steps}",
            )
            arguments = f"model={model}", *COMMON, *RECIPES[model], *places, *options.overrides
            start = time.perf_counter()
            job = subprocess.Popen(
                [sys.executable, "-m", "torchrec_gnn", "train", *arguments], stdout=sys.stderr
            )
            _, status, usage = os.wait4(job.pid, 0)
            if status:
                sys.exit(1)
            metrics = json.loads((run / "metrics.json").read_text())
            cells = (
                f"{millions:g} million | `{model}` | {time.perf_counter() - start:.0f} s",
                f"{metrics['epochs'] * metrics['time/epoch_s']:.0f} s",
                f"{usage.ru_maxrss * 1024 / 1e9:.1f} GB",
                *(f"{metrics[f'{whose}/recall@20']:.4f}" for whose in ("test", "popularity")),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
