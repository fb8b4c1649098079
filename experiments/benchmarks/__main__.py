"""Times `torchrec-gnn train` beside tuned PyG and `implicit`, taking turns, on an idle machine."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import torch

ROOT = Path(__file__).parents[2]
ROWS = {
    "epoch": ("LightGCN epoch, s", "tuned PyG"),
    "memory": ("Peak memory, GB", "tuned PyG"),
    "ranking": ("Top 20 for all users, s", "`implicit`"),
}


def run_python(*arguments: str) -> tuple[str, float]:
    """Runs a module in a fresh process. Returns its output and its peak resident memory in GB."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", *arguments]
        process = subprocess.Popen(command, stdout=output, stderr=errors, cwd=ROOT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read())
        return output.read(), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def one_round(dataset: str, options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """(ours, the peer's) for each of `ROWS`."""
    with tempfile.TemporaryDirectory() as folder:
        overrides = {
            "experiment": "lightgcn_gowalla",  # the paper's settings, on any data
            "dataset": dataset,
            "data_root": json.dumps(options.data_root and str(options.data_root.resolve())),
            "protocol": "paper",
            "device": options.device,
            "train.epochs": 2,  # the first also loads the kernels
            "eval.ks": "[20]",
            "wandb.mode": "disabled",
            "hydra.run.dir": json.dumps(folder),
        }
        _, memory = run_python("torchrec_gnn", "train", *(f"{k}={v}" for k, v in overrides.items()))
        epoch = json.loads(Path(folder, "history.json").read_text())[-1]["time/epoch_s"]
        ranking = json.loads(Path(folder, "metrics.json").read_text())["time/eval_s"]
        arguments = folder, str(options.peer_steps), options.device
        pyg, pyg_memory = run_python("experiments.benchmarks.peers", "pyg", *arguments)
        results = {"epoch": (epoch, float(pyg)), "memory": (memory, pyg_memory)}
        if options.device == "cpu":
            implicit, _ = run_python("experiments.benchmarks.peers", "implicit", *arguments)
            results["ranking"] = ranking, float(implicit)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks", description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["gowalla", "yelp2018"])
    parser.add_argument("--data-root", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--peer-steps", type=int, default=40, help="PyG's epoch is scaled up from this many steps"
    )
    options = parser.parse_args()
    print(
        f"torch {torch.__version__}, {options.device}, {torch.get_num_threads()} threads, ", end=""
    )
    print(f"median of {options.rounds} rounds\n")
    print("| Data | Measure | Ours | Peer | Peer's | Peer / ours (range) |")
    print("|---|---|--:|---|--:|--:|", flush=True)
    for dataset in options.datasets:
        rounds = defaultdict(list)
        for _ in range(options.rounds):
            for key, pair in one_round(dataset, options).items():
                rounds[key].append(pair)
        for key, pairs in rounds.items():
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            ratios = [peer / own for own, peer in pairs]
            ratio = f"{statistics.median(ratios):.1f}× ({min(ratios):.1f} to {max(ratios):.1f})"
            measure, peer = ROWS[key]
            print(f"| {dataset} | {measure} | {ours:.3g} | {peer} | {theirs:.3g} | {ratio} |")


if __name__ == "__main__":
    main()
