"""A server that loads, forks and uses threads. Of the checks named, it prints those that pass.

It is a program of its own, since what it guards against kills or hangs a process.
"""

import os
import signal
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from torchrec_gnn import Recommender

THREADS = 4
PATIENCE = 120  # seconds until a process that hangs is killed


def load():
    return {folder.name: Recommender.load(folder) for folder in Path(sys.argv[1]).iterdir()}


def answers(runs):
    """Of every method, for every kind of model."""
    found, vectors = [], runs["vectors"]
    users, items = vectors.users[:100], vectors.items
    for run in runs.values():
        found += [
            run.recommend(history=items[:3]),
            run.recommend(users[0]),
            run.recommend(users),
            run.recommend(users, exclude=items[:9], rerank=vectors),
            run.similar_items(items[:50]),
            run.similar_users(users[:9]),
            run.best_users(items[0], candidates=users),
            run.recommend(users[0], history={items[0]: 2}, explain=True),
        ]
    found.append(vectors.recommend(users, approximate=True))
    exact = [(lists.items, lists.scores.tolist()) for lists in found]
    exact += [run.score(users, items[:100]).tolist() for run in runs.values()]
    return exact, vectors.approximate_recall(), torch.get_num_threads()


def exported(runs):
    with tempfile.TemporaryDirectory() as folder:
        runs["vectors"].export(folder)
        return np.load(f"{folder}/users.npy").tolist()


def in_child(check):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0
    signal.alarm(PATIENCE)
    try:
        os._exit(0 if check() else 1)
    finally:
        traceback.print_exc()
        os._exit(1)


def in_threads(runs):
    with ThreadPoolExecutor(THREADS) as pool:
        return all(found == expected for found in pool.map(answers, [runs] * THREADS))


def during_requests():
    """Of threads that are still building what their recommenders build on first use."""
    runs, is_over = load(), threading.Event()

    def serve():
        while answers(runs) == expected:
            if is_over.is_set():
                return True
        return False

    with ThreadPoolExecutor(2) as pool:
        serving = [pool.submit(serve) for _ in range(2)]
        children = [in_child(lambda: answers(runs) == expected) for _ in range(2)]
        is_over.set()
        return all(children) and all(thread.result() for thread in serving)


def report(name, check):
    if name in sys.argv[2:] and check():
        print(name, flush=True)


signal.alarm(3 * PATIENCE)
runs = load()
hybrid = runs["hybrid"]
report("loaded", lambda: in_child(lambda: len(hybrid.recommend(hybrid.users, 1)) == 1000))
expected, vectors = answers(runs), exported(runs)
report("served", lambda: in_child(lambda: answers(runs) == expected and exported(runs) == vectors))
report("threads", lambda: in_threads(load()))
report("threads-in-grandchild", lambda: in_child(lambda: in_child(lambda: in_threads(runs))))
report("during-requests", during_requests)
