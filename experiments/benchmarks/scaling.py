"""Growth at ten times the edges, and peak memory beside the peer's. Each has a fresh process."""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import peers_of
from experiments.benchmarks.processes import peak_gigabytes, run_python
from experiments.benchmarks.steps import stepper
from experiments.benchmarks.timing import Row, seconds
from torchrec_gnn.cli.allocator import reuse_freed_memory

SIZES = "random_100000", "random_1000000", "random_10000000"
MEASURES = {"set-up": "s", "step": "s", "peak memory": "GB"}


def scaling(options: argparse.Namespace) -> Iterator[Row]:
    def measure(recipe: str, name: str, who: str = "ours") -> list[float]:
        return json.loads(
            run_python("-m", __name__, recipe, name, who, options.device, options.seconds).output
        )

    for recipe in options.models:
        rounds = [[measure(recipe, name) for name in SIZES] for _ in range(options.rounds)]
        for size, (number, (work, unit)) in itertools.product((0, 1), enumerate(MEASURES.items())):
            pairs = [(one[size][number], one[size + 1][number]) for one in rounds]
            yield Row(f"`{recipe}` {work}", SIZES[size], "ours, on 10× the edges", pairs, unit)
        memory = [(rounds[0][1][-1], measure(recipe, SIZES[1], "peer")[-1])]
        yield Row(f"`{recipe}` peak memory", SIZES[1], "its step's peer", memory, "GB")


def _measure(recipe: str, name: str, who: str, device: str, at_least: str) -> list[float]:
    """Set-up runs from the pairs to the end of the first step, with the kernels loaded before."""
    options = argparse.Namespace(data_root=None, device=device)
    reuse_freed_memory()
    for data in "random_300000", name:
        inputs.dataset(data, None)
        start = time.perf_counter()
        trainer = inputs.trainer(recipe, data, 64, options)
        (step := stepper(trainer, trainer.step if who == "ours" else peers_of(trainer)[-1].step))()
    set_up = time.perf_counter() - start
    step(), step()  # the heap is still growing
    return [set_up, seconds(step, float(at_least)), peak_gigabytes()]


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
