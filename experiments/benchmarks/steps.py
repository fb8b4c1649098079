"""Each model's training step, sampling included. The peer gets its batches from our sampler."""

import argparse
import itertools
from collections.abc import Callable, Iterator

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import peers_of
from experiments.benchmarks.sampling import endless_batches
from experiments.benchmarks.timing import Row, race
from torchrec_gnn.batch import Batch
from torchrec_gnn.training import Trainer


def stepper(trainer: Trainer, step: Callable[[Batch], object]) -> Callable[[], object]:
    batches = endless_batches(trainer.sampler, trainer.batch_size, str(trainer.device))
    return lambda: step(next(batches))


def steps(options: argparse.Namespace) -> Iterator[Row]:
    for (name, width), recipe in itertools.product(options.cases, options.models):
        trainer = inputs.trainer(recipe, name, width, options)
        for peer in peers_of(trainer):
            times = race(stepper(trainer, trainer.step), stepper(trainer, peer.step), options)
            yield Row(f"`{recipe}` step", f"{name}, {width}", peer.name, times)
