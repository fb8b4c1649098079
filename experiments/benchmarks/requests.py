"""Each kind of request, from Python and by the command, beside plain lists for all users."""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from experiments.benchmarks import inputs
from experiments.benchmarks.processes import run_python
from experiments.benchmarks.timing import Row, race, seconds
from experiments.composing import job, train
from torchrec_gnn import Recommender

PAIRS = 10**6
Call = tuple[str, Callable[[], object], list[object]]


def requests(options: argparse.Namespace) -> Iterator[Row]:
    for name, width in options.cases:
        for model in options.served:
            with tempfile.TemporaryDirectory() as scratch:
                settings = [f"model={model}", "protocol=validation", "eval.test_users=500"]
                if model not in ("itemknn", "ease"):
                    settings += [f"model.embedding_dim={width}", "train.epochs=0"]
                data, run = inputs.dataset(name, options.data_root), Path(scratch, "run")
                train(job(*settings, f"device={options.device}"), data, folder=run)
                yield from rows_for(run, Path(scratch), f"{name}, {model}", options)


def rows_for(run: Path, scratch: Path, label: str, options: argparse.Namespace) -> Iterator[Row]:
    recommender = Recommender.load(run, device=options.device)
    sizes = len(recommender.users), len(recommender.items)
    users, items = (np.random.default_rng(size).integers(size, size=PAIRS) for size in sizes)
    ids = np.array(recommender.users)[users], np.array(recommender.items)[items]
    pairs = pd.DataFrame({"user": ids[0], "item": ids[1]})
    if recommender.served.learnt.scorer is None:
        lists = pairs["user"].tolist(), pairs["item"].tolist()
        rounds = race(
            lambda: recommender.score(*lists), _plain_scores(recommender, *lists), options
        )
        yield Row("A million pairs from two lists", label, "dicts and PyTorch", rounds)
    bases: list[float] = []
    for work, in_python, arguments in _calls(recommender, pairs, scratch):
        verb, *rest = arguments
        command = partial(
            run_python, "-m", "torchrec_gnn", verb, run, *rest, "--device", options.device
        )
        in_python()
        both = [
            [seconds(way, options.seconds) for _ in range(options.rounds)]
            for way in (in_python, command)
        ]
        bases = bases or [statistics.median(times) for times in both]
        for way, times, base in zip(("Python", "command"), both, bases, strict=True):
            yield Row(f"{work}, {way}", label, "lists for all", [(own, base) for own in times])


def _calls(served: Recommender, pairs: pd.DataFrame, scratch: Path) -> list[Call]:
    """The first is what the others are measured against."""
    pairs.to_csv(file := scratch / "pairs.csv", index=False)
    users, user, items = served.users, served.users[5], served.items[:3]
    mixed = [*users, *(f"new{n}" for n in range(1000))]
    (users_file := scratch / "users.txt").write_text("\n".join(mixed))
    for_all, weights = partial(served.recommend, users), dict(zip(items, (5, 1, 2), strict=True))
    return [
        ("Lists for all", for_all, ["recommend", "--all"]),
        ("Score a million pairs", partial(served.score, pairs), ["score", file]),
        (
            "A million candidates",
            partial(for_all, candidates=pairs),
            ["recommend", "--all", "--candidates-file", file],
        ),
        (
            "A million exclusions",
            partial(for_all, exclude=pairs),
            ["recommend", "--all", "--exclude-file", file],
        ),
        (
            "All and 1,000 unknown users",
            partial(served.recommend, mixed, unknown_users="popular"),
            ["recommend", "--user-file", users_file, "--unknown-users", "popular"],
        ),
        (
            "A user with a history",
            partial(served.recommend, user, history=items),
            ["recommend", "--user", user, "--history", *items],
        ),
        (
            "A history with weights",
            partial(served.recommend, history=weights),
            ["recommend", "--history", *items, "--weights", *weights.values()],
        ),
        (
            "Similar users",
            partial(served.similar_users, user),
            ["recommend", "--similar-users", user],
        ),
        ("Best users", partial(served.best_users, items[0]), ["recommend", "--item", items[0]]),
        (
            "Explain for one user",
            lambda: served.recommend(user, explain=True).because,
            ["recommend", "--user", user, "--explain"],
        ),
        (
            "Explain for all",
            lambda: for_all(explain=True).because,
            ["recommend", "--all", "--explain"],
        ),
    ]


def _plain_scores(served: Recommender, users: list[str], items: list[str]) -> Callable[[], object]:
    """A lookup and a product for each pair."""
    tables = served.user_vectors, served.served.ranking.items
    places = [{id_: n for n, id_ in enumerate(ids)} for ids in (served.users, served.items)]

    def scores() -> torch.Tensor:
        left, right = (
            table[torch.from_numpy(np.fromiter(map(place.__getitem__, ids), np.int64))]
            for table, place, ids in zip(tables, places, (users, items), strict=True)
        )
        return (left * right).sum(1)

    return scores
