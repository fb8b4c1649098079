import gc
import weakref
from dataclasses import replace

import pytest
import torch

from tests.helpers import clusters, id_pairs
from torchrec_gnn import InputError, fit, load_run
from torchrec_gnn.data import Dataset
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import MF, LightGCN
from torchrec_gnn.options import checked
from torchrec_gnn.samplers import UniformSampler
from torchrec_gnn.tensor_files import load_tensors
from torchrec_gnn.training import Tracker, TrainSettings
from torchrec_gnn.training.selection import Selection

DATA = clusters()


def run(dataset=DATA, epochs=4, every=1, train=None, **options):
    """The final weights, and the metrics and history without their timings."""
    model = LightGCN(dataset.num_users, dataset.num_items, 16)
    train = {"epochs": epochs, "lr": 0.01, "batch_size": 256, **(train or {})}
    evaluation = {"every": every, "ks": [5, 20], "monitor": "ndcg@5"}
    result = fit(model, dataset, device="cpu", train=train, eval=evaluation, **options)
    rows = [result.metrics, *result.history]
    metrics, *history = ({k: v for k, v in row.items() if "time/" not in k} for row in rows)
    return torch.cat(model.tables).tolist(), metrics, history


class Recorder(UniformSampler):
    """Notes the pairs of each graph that it is set up with."""

    def setup(self, graph):
        super().setup(graph)
        self.graphs = [*getattr(self, "graphs", []), torch.stack([self.pairs.row, self.pairs.col])]


class Crash(Tracker):
    def __init__(self, epoch):
        self.epoch = epoch

    def log(self, row):
        if row["epoch"] == self.epoch:
            raise KeyboardInterrupt


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched():
    model, state = MF(DATA.num_users, DATA.num_items), torch.get_rng_state()
    fit(model, DATA, train={"epochs": 1})
    assert torch.equal(torch.get_rng_state(), state)
    assert run(seed=1) == run(seed=1)
    assert run(seed=1)[0] != run(seed=2)[0]


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("protocol", ["validation", "refit", "paper"])
@pytest.mark.parametrize("every", [1, 3])
def test_four_epochs_equal_two_then_two_resumed(tmp_path, protocol, every):
    options = {"protocol": protocol, "every": every}
    run(epochs=2, folder=tmp_path / "half", **options)
    resumed = run(folder=tmp_path / "resumed", train={"resume": tmp_path / "half"}, **options)
    assert resumed == run(folder=tmp_path / "whole", **options)
    ends = [load_tensors(tmp_path / name / "checkpoint.pt") for name in ("resumed", "whole")]
    last = [
        [end["trainers"]["choose"]["optimizer"]["state"], end["best"]["weights"]] for end in ends
    ]
    torch.testing.assert_close(*last, atol=0, rtol=0)


def test_an_interrupted_run_resumes_in_place_with_its_patience(tmp_path):
    whole = run(epochs=200, train={"patience": 3})
    last = whole[1]["epochs"]
    assert last == whole[1]["best_epoch"] + 3 < 200
    with pytest.raises(KeyboardInterrupt):
        run(epochs=200, train={"patience": 3}, folder=tmp_path, tracker=Crash(last - 1))
    assert not (tmp_path / "metrics.json").exists()
    for _ in "interrupted", "finished":
        assert run(epochs=200, train={"patience": 3, "resume": tmp_path}, folder=tmp_path) == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 5}, "seed=0, not 5"),
        ({"loss": BPR(l2_weight=1)}, "loss.l2_weight"),
        ({"dataset": clusters(seed=1)}, "data.fingerprint"),
        ({"epochs": 1}, "it has done 2"),
    ],
)
def test_resuming_another_recipe_is_refused(tmp_path, change, message):
    run(epochs=2, folder=tmp_path)
    with pytest.raises(InputError, match=message):
        run(train={"resume": tmp_path}, **change)


@pytest.mark.parametrize("protocol", ["validation", "refit", "paper"])
def test_test_pairs_change_what_is_learnt_or_chosen_only_under_paper(protocol):
    shifted = torch.stack([DATA.test[0], (DATA.test[1] + 1) % DATA.num_items])
    other = replace(DATA, test=distinct(shifted, DATA.num_items, without=DATA.train_and_valid))
    (weights, metrics, history), changed = (run(d, 8, protocol=protocol) for d in (DATA, other))
    assert metrics["test/recall@20"] > changed[1]["test/recall@20"]
    same = (
        weights == changed[0],
        history == changed[2],
        metrics["best_epoch"] == changed[1]["best_epoch"],
    )
    assert same == (protocol != "paper",) * 3


@pytest.mark.parametrize(
    ("protocol", "supplied", "graphs"),
    [
        ("validation", False, ["train"]),
        ("refit", False, ["train", "train_and_valid"]),
        ("paper", False, ["train_and_valid"]),
        ("paper", True, ["train"]),
    ],
)
def test_what_each_protocol_trains_on(protocol, supplied, graphs):
    sampler = Recorder()
    _, metrics, _ = run(
        replace(DATA, valid_is_supplied=supplied), sampler=sampler, protocol=protocol
    )
    assert [g.tolist() for g in sampler.graphs] == [getattr(DATA, g).tolist() for g in graphs]
    assert metrics["data/train"] == sampler.graphs[-1].size(1)
    assert metrics["protocol"] == protocol


def test_refit_is_a_fresh_run_of_the_chosen_length():
    weights, metrics, _ = run(epochs=30, protocol="refit")
    epochs = metrics["best_epoch"]
    assert weights == run(epochs=epochs, every=1000, protocol="paper")[0]


@pytest.mark.parametrize(("protocol", "recall"), [("validation", 1), ("paper", 0)])
def test_the_hold_out_is_masked_at_test_except_under_paper(protocol, recall):
    # By popularity, a's best unseen item is the held-out y, and the next is the test item z.
    train = ["a", "b", "b", "c", "c"], ["x", "x", "y", "y", "z"]
    dataset = Dataset.from_ids("tiny", train, (["a"], ["z"]), valid=(["a"], ["y"]))
    options = {"train": {"epochs": 0}, "eval": {"ks": [1], "monitor": "recall@1"}}
    metrics = fit(MF(3, 3), dataset, protocol=protocol, **options).metrics
    assert metrics["popularity/recall@1"] == recall


def test_tested_cold_and_skipped_users_are_counted():
    dataset = Dataset.from_ids("tiny", (list("aab"), list("xyx")), (list("ac"), list("zx")))
    metrics = run(dataset, epochs=1)[1]
    counts = [metrics[f"data/users_{kind}"] for kind in ("tested", "tested_cold", "skipped")]
    assert counts == [2, 1, 1]


def test_the_chosen_epoch_is_tested_and_saved(tmp_path):
    weights, metrics, history = run(epochs=40, train={"patience": None}, folder=tmp_path)
    curve = [row["val/ndcg@5"] for row in history]
    assert metrics["best_epoch"] == 1 + curve.index(max(curve)) < 40
    assert metrics["val/ndcg@5"] == max(curve)
    assert weights == run(epochs=metrics["best_epoch"], every=1000)[0]
    saved = load_run(tmp_path)
    assert torch.cat(saved.model.tables).tolist() == weights
    assert id_pairs(saved.dataset, "valid") == id_pairs(DATA, "valid")


def test_the_last_epoch_is_always_evaluated():
    history = run(epochs=5, every=3)[2]
    assert [row["epoch"] for row in history if "val/recall@20" in row] == [3, 5]


def test_an_equal_result_is_no_improvement():
    best = Selection("m")
    for epoch, value in enumerate([0.0, 0.2, 0.2, 0.1], 1):
        best.consider(epoch, {"m": value})
    assert (best.epoch, best.is_settled(2), best.is_settled(3)) == (2, True, False)


def test_divergence_names_the_epoch_and_keeps_the_checkpoint(tmp_path):
    class Explodes(BPR):
        steps = 0

        def from_scores(self, positive, negatives):
            self.steps += 1
            return super().from_scores(positive, negatives) * (torch.nan if self.steps > 8 else 1)

    with pytest.raises(InputError, match=r"not finite \(nan\) in epoch 3"):
        run(loss=Explodes(), folder=tmp_path)
    state = load_tensors(tmp_path / "checkpoint.pt")["trainers"]["choose"]
    assert state["epoch"] in (1, 2)
    assert all(weight.isfinite().all() for weight in state["weights"].values())


@pytest.mark.parametrize(("rows", "size"), [(10, 32), (3000, 64), (65_536, 2048), (10**8, 2048)])
def test_the_automatic_batch_size(rows, size):
    assert TrainSettings().rows_per_batch(rows) == size


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match=r"train\.epoch is not an option; did you mean epochs"):
        run(train={"epoch": 1})


def test_test_pairs_in_a_supplied_hold_out_count_only_under_paper():
    half = replace(DATA, valid=DATA.test[:, ::2], valid_is_supplied=True)
    assert run(half, epochs=0, protocol="paper")[1]["data/test"] == 360
    assert run(half, epochs=0)[1]["data/test"] == 180
    with pytest.raises(InputError, match="every test pair of clusters is also in its hold-out"):
        run(replace(half, valid=DATA.test))


def test_a_run_continued_in_place_is_unfinished_until_it_ends(tmp_path):
    run(epochs=2, folder=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run(train={"resume": tmp_path}, folder=tmp_path, tracker=Crash(4))
    assert [file.name for file in tmp_path.glob("*metrics.json")] == ["earlier_metrics.json"]


def test_checking_a_first_call_does_not_keep_its_caller_alive():
    @checked
    def function(count: int):
        return count

    def caller():
        tensor = torch.zeros(1)
        function(1)
        return weakref.ref(tensor)

    reference = caller()
    gc.collect()
    assert reference() is None
