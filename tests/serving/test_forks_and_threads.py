import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import pytest

from experiments.composing import job, train
from torchrec_gnn import Recommender
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.serving import approximate

DATA = demo_dataset()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, overrides in {
        "vectors": ("model=lightgcn", "train.epochs=1"),
        "hybrid": ("model=hybrid", "model.embedding_dim=16", "train.epochs=1"),
        "training_free": ("model=gfcf",),
    }.items():
        train(job(*overrides, "device=cpu"), DATA, folder=folder / name)
    return folder


@pytest.mark.parametrize(
    ("layer", "checks"),
    [
        ("default", ["loaded", "served", "threads", "threads-in-grandchild", "during-requests"]),
        ("workqueue", ["served", "threads"]),
    ],
    ids=["default", "workqueue"],
)
def test_forks_and_threads_give_the_same_answers(runs, layer, checks):
    server = [sys.executable, Path(__file__).with_name("forking_server.py"), runs, *checks]
    # Threads that spin as they wait would take the cores from those that work.
    settings = os.environ | {"NUMBA_THREADING_LAYER": layer, "OMP_WAIT_POLICY": "passive"}
    settings |= {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    done = subprocess.run(server, env=settings, capture_output=True, text=True)
    assert done.stdout.split() == checks, done.stderr


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_request_delays_a_fork_but_no_other_request(runs):
    recommender, read = Recommender.load(runs / "vectors"), []
    has_begun, may_end = threading.Event(), threading.Event()

    def users():
        has_begun.set()
        may_end.wait()
        read.append("ada_00")
        yield from read

    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(recommender.recommend, users())
        has_begun.wait()
        meanwhile = recommender.recommend("ada_00")
        threading.Timer(0.2, may_end.set).start()
        if not (child := os.fork()):
            os._exit(len(read))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert request.result().items == meanwhile.items


def test_threads_that_ask_at_once_share_one_index(runs, caplog):
    recommender = Recommender.load(runs / "vectors")
    with caplog.at_level("INFO", "torchrec_gnn"), ThreadPoolExecutor(4) as pool:
        list(pool.map(recommender.approximate_recall, [10] * 4))
    assert caplog.text.count("of the exact top 10") == 1


def test_faiss_starts_no_threads_beside_a_second_openmp(runs, monkeypatch):
    threads, before = {}, faiss.omp_get_max_threads()

    def watch(name):
        def method(*arguments):
            threads[name] = faiss.omp_get_max_threads(), os.environ.get("KMP_DUPLICATE_LIB_OK")
            return original(*arguments)

        original = getattr(faiss.IndexIVFFlat, name)
        monkeypatch.setattr(faiss.IndexIVFFlat, name, method)

    for name in (names := ["train", "add_with_ids", "search"]):
        watch(name)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(approximate, "HAS_SECOND_OPENMP", True, raising=False)
    Recommender.load(runs / "vectors").recommend("ada_00", approximate=True)
    assert threads == dict.fromkeys(names, (1, "True"))
    assert faiss.omp_get_max_threads() == before


def test_a_request_can_log_while_a_fork_waits_for_it():
    program = """if True:
        from torchrec_gnn.forks import delays_forks
        import logging, os, signal, threading

        @delays_forks
        def request():
            has_begun.set()
            is_forking.wait()
            threading.Event().wait(0.1)
            print(logging.getLogger("served").name, flush=True)

        signal.alarm(20)
        has_begun, is_forking = threading.Event(), threading.Event()
        os.register_at_fork(before=is_forking.set)
        threading.Thread(target=request).start()
        has_begun.wait()
        os.fork()"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "served\n"
