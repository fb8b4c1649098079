from dataclasses import replace

import pytest
import torch

from experiments.composing import job, options_of, train, trained_models
from experiments.grid import planted_clusters
from tests.helpers import one_in
from torchrec_gnn import InputError, Recommender, fit, load_run
from torchrec_gnn.models import EASE, Hybrid, ease

DATA = planted_clusters()
SHORT = "train.epochs=2", "train.max_steps=3", "eval.every=1"
ONE_HIT = 1 / DATA.num_users  # which is what rounding changes if it swaps two items


@pytest.mark.parametrize("name", one_in(4, options_of("model")))
def test_a_run_is_tested_and_served_as_on_the_cpu(name, tmp_path):
    schedule = SHORT if name in trained_models() else ()
    config = job(f"model={name}", "device=cuda", "protocol=refit", *schedule)
    metrics = train(config, DATA, folder=tmp_path)[2]
    assert metrics["hardware"] == torch.cuda.get_device_name()
    on_cpu = load_run(tmp_path).evaluate()
    if not schedule:  # with no chance in it, the whole fit can be compared
        on_cpu = train(config, DATA, device="cpu")[2]
    for key in "test/recall@20", "test/ndcg@20", "popularity/recall@20":
        assert metrics[key] == pytest.approx(on_cpu[key], abs=ONE_HIT)
    users, items = DATA.users.ids[:5], DATA.items.ids[:40]
    per_user, since = dict.fromkeys(users[:2], items), {users[0]: {items[0]: 3, items[1]: 1}}

    def parts(found):
        return [sum(own.values()) for own in found.because]

    scores = [
        [
            served.recommend(users).scores,
            served.recommend(users, candidates=items, exclude=items[:3]).scores,
            served.recommend(history=items[:3]).scores,
            served.similar_items(items[:2]).scores,
            served.score([*users, "new"], items[:6], unknown_users="popular"),
            served.recommend(users, candidates=per_user, exclude={users[0]: items[:9]}).scores,
            served.recommend([users[0], "new"], history=since, unknown_users="popular").scores,
            served.similar_users(users, exclude=users[1]).scores,
            served.best_users(items[:2], exclude=users).scores,
            parts(served.recommend(users[0], history=since, candidates=items[-4:], explain="all")),
        ]
        for served in (Recommender.load(tmp_path, device=device) for device in ("cpu", "cuda"))
    ]
    torch.testing.assert_close(*scores, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("model", one_in(3, ["hybrid", "lightgcn", "lightgcn train.route=sampled"]))
@pytest.mark.parametrize("devices", ["cuda cuda", "cpu cuda", "cuda cpu"])
def test_a_run_resumes_on_either_device(model, devices, tmp_path):
    first, second = devices.split()
    options = *f"model={model}".split(), *SHORT[1:], "train.patience=null"

    def run(folder, *more):
        train(job(*options, *more), DATA, folder=tmp_path / folder)
        state = torch.load(tmp_path / folder / "checkpoint.pt", map_location="cpu")
        return [row["train/loss"] for row in state["history"]], state["trainers"]["choose"]

    run("start", "train.epochs=1", f"device={first}")
    resume = f"train.resume={tmp_path / 'start'}"
    losses, state = run("end", "train.epochs=3", f"device={second}", resume)
    assert {float(own["step"]) for own in state["optimizer"]["state"].values()} == {9}
    if first == second:  # another device draws other batches
        assert losses == pytest.approx(run("whole", "train.epochs=3", "device=cuda")[0], rel=1e-4)


def test_weights_features_and_a_warm_start(tmp_path):
    data = replace(DATA, weights=1 + torch.rand(DATA.all_pairs.size(1)))
    data = data.with_features(DATA.items.ids, torch.rand(DATA.num_items, 70))
    for name in "hybrid", "pinsage":
        options = f"model={name}", "device=cuda", "eval.item_to_item=true", *SHORT
        trained = train(job(*options), data, folder=tmp_path / name)[0]
        warm = train(job(*options, "train.epochs=0", f"train.init_from={tmp_path / name}"), data)[0]
        for before, after in zip(trained.parameters(), warm.parameters(), strict=True):
            assert torch.equal(before.cpu(), after.cpu())


def test_the_spectral_start_is_computed_on_the_gpu(monkeypatch):
    places, eigenvectors = [], Hybrid.eigenvectors

    def noted(model, graph):
        places.append((found := eigenvectors(model, graph)).device.type)
        return found

    monkeypatch.setattr(Hybrid, "eigenvectors", noted)
    fit(Hybrid(DATA.num_users, DATA.num_items, 8), DATA, device="cuda", train={"epochs": 0})
    assert places == ["cuda"]


@pytest.mark.parametrize(
    ("on_gpu", "on_cpu", "lacking"),
    [(3, 1.5, None), (1.5, 3, "of memory on cuda:0"), (3, 0.5, r"of memory\.")],
)
def test_ease_needs_room_to_invert_on_the_gpu_and_to_save_on_the_cpu(
    monkeypatch, on_gpu, on_cpu, lacking
):
    matrix, copies = 4 * DATA.num_items**2, {"cuda": on_gpu, "cpu": on_cpu}
    monkeypatch.setattr(ease, "usable_memory", lambda device: copies[device.type] * matrix)
    if lacking is None:
        assert fit(EASE(DATA.num_items), DATA, device="cuda").metrics["test/recall@20"] > 0.5
    else:
        with pytest.raises(InputError, match=lacking):
            fit(EASE(DATA.num_items), DATA, device="cuda")
