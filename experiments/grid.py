"""Trains every model × loss × sampler on planted clusters, and prints each Recall@20.

The exit code is 1 if any combination fails, or stays below three times the popularity baseline.
"""

import argparse
import itertools
import sys
from dataclasses import replace

import numpy as np

from experiments.composing import job, options_of, train, trained_models
from torchrec_gnn import InputError
from torchrec_gnn.data import Dataset


def planted_clusters(users: int = 240, groups: int = 8, items_per_group: int = 25) -> Dataset:
    """Each user has 12 items of their own group, and one of another: 3,120 pairs."""
    rng, user = np.random.default_rng(0), np.arange(users)
    picks = rng.random((users, items_per_group)).argsort(axis=1)[:, :12]
    own = picks * groups + (user % groups)[:, None]
    stray = (
        rng.integers(items_per_group, size=users) * groups
        + (user + rng.integers(1, groups, users)) % groups
    )
    items = np.column_stack([own, stray])
    dataset = Dataset.from_log("planted clusters", (user.repeat(13), items.flatten()))
    return replace(dataset, is_own_log=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.grid", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for every job, such as train.epochs=20")
    parser.add_argument("--model", action="append", help="only this model; may be repeated")
    options, dataset, failed = parser.parse_args(), planted_clusters(), False
    overrides = options.overrides
    samplers = options_of("sampler")
    print(f"| Model | Loss | {' | '.join(samplers)} |\n|---|---|{'--:|' * len(samplers)}")
    for model, loss in itertools.product(options.model or trained_models(), options_of("loss")):
        cells = []
        for sampler in samplers:
            config = job(f"model={model}", f"loss={loss}", f"sampler={sampler}", *overrides)
            try:
                metrics = train(config, dataset)[2]
                learnt = metrics["test/recall@20"] > 3 * metrics["popularity/recall@20"]
                cells.append(f"{metrics['test/recall@20']:.2f}{'' if learnt else ' (!)'}")
                failed |= not learnt
            except InputError as error:
                cells.append(str(error))
                failed = True
        print(f"| {model} | {loss} | {' | '.join(cells)} |", flush=True)
    print(f"\nPopularity: {metrics['popularity/recall@20']:.2f}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
