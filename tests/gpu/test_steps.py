import copy
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from experiments.composing import job, options_of, trained_models
from experiments.grid import planted_clusters
from tests.helpers import one_in
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import MF, YouTubeNet
from torchrec_gnn.ops import dense, draws
from torchrec_gnn.samplers import UniformSampler
from torchrec_gnn.training import Trainer, TrainSettings

# The larger catalogue makes PinSAGE and the batches number their items.
DATA = planted_clusters(users=1200, groups=40)
FEATURES = torch.eye(DATA.num_items)[:, :70]
STATIC = [
    *(f"model={name}" for name in trained_models()),
    *(f"model=lightgcn sampler={name}" for name in options_of("sampler")),
    *(f"model=mf loss={name} sampler=shared" for name in options_of("loss")),
    "model=simplex model.pooling=user_attention model.attend_to_padding=true model.max_history=5",
    "model=ngcf model.node_dropout=0.1",
    "model=ultragcn loss.user_weight=0.1",
    "model=pinsage sampler.curriculum=false sampler.num_negatives=9 model.num_neighbors=2",
    "model=pinsage model.pooling=max",
]
SAMPLED = [
    *(f"model={name} train.route=sampled train.fanout=3" for name in ("lightgcn", "ngcf", "sage")),
    "model=simplex train.sparse_updates=true",
]


def trainers(recipe, *devices):
    """With the same weights."""
    config = job(*recipe.split(), "train.batch_size=8", "train.max_steps=3", "train.lr=0.01")
    data = DATA.with_features(DATA.items.ids, FEATURES) if recipe == "model=pinsage" else DATA
    model = build_model(config.model, data, "cpu")
    for device in devices:
        parts = copy.deepcopy(model), build("loss", config.loss), build("sampler", config.sampler)
        settings = config.train.model_copy(update={"warmup_epochs": 2})
        yield Trainer(*parts, data.graph_on(device, data.train), settings, seed=0)


class DrawsOnTheCpu(TorchDispatchMode):
    """A GPU's generator gives other numbers for the same seed."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in operation.tags:
            return operation(*args, **kwargs)
        is_given = bool(args) and torch.is_tensor(args[0])
        home = args[0].device if is_given else kwargs["device"]
        on_cpu = kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {})
        drawn = operation(*tree_map_only(torch.Tensor, torch.Tensor.cpu, args), **on_cpu)
        if operation._schema.is_mutable:
            return args[0].copy_(drawn)
        return tree_map_only(torch.Tensor, lambda part: part.to(home), drawn)


@pytest.mark.parametrize("recipe", one_in(2, STATIC + SAMPLED))
def test_a_step_gives_the_cpus_loss_and_gradients(monkeypatch, recipe):
    monkeypatch.setattr(dense, "WORK_PER_DRAW", 0)  # the CPU's own dropout has other masks
    monkeypatch.setattr(draws, "WORK_PER_DRAW", 0)
    # A GPU pads the histories, and so gives each item another number of the mask.
    recipe += " model.input_dropout=0" * (recipe == "model=multvae")
    on_cpu, on_gpu = trainers(recipe, "cpu", "cuda")
    batch, results = next(on_cpu.sampler.batches(8, torch.Generator())), []
    for trainer in on_cpu, on_gpu:
        own = {k: v.to(trainer.device) for k, v in vars(batch).items() if torch.is_tensor(v)}
        torch.manual_seed(0)
        with DrawsOnTheCpu():
            terms = trainer.step(replace(batch, **own))
        # Row updates leave no `grad`, but Adam's first moment is a tenth of it.
        moments = [state["exp_avg"] * 10 for state in trainer.optimizer.state.values()]
        results.append(tree_map_only(torch.Tensor, torch.Tensor.cpu, (terms, moments)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("recipe", one_in(8, STATIC))
def test_cuda_graphs_train_as_eager_steps_do(recipe):
    graphed, eager = trainers(recipe, "cuda", "cuda")
    start, losses = eager.weights(), []
    eager.graphed.has_room = lambda: False
    for trainer in graphed, eager:
        losses.append([trainer.train_epoch()["train/loss"] for _ in range(3)])
    assert any(graphed.graphed.captured.values())
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    ends = [torch.cat([*map(torch.flatten, w.values())]) for w in (graphed.weights(), start)]
    expected = torch.cat([*map(torch.flatten, eager.weights().values())])
    # Adam gives a whole step to a gradient that is only rounding, so single weights can differ.
    assert (ends[0] - expected).norm() < 0.02 * (ends[1] - expected).norm()


def test_a_step_that_reads_a_size_back_trains_eagerly():
    recipe = "model=youtubenet loss=ultragcn loss.user_weight=0.1"
    tried, eager = trainers(recipe, "cuda", "cuda")
    eager.graphed.is_capturable = False
    assert tried.train_epoch()["train/loss"] == pytest.approx(
        eager.train_epoch()["train/loss"], rel=1e-3
    )
    assert not tried.graphed.is_capturable


def test_a_users_own_code_runs_at_every_step():
    calls = []

    class Counting(BPR):
        def from_scores(self, positive, negatives):
            calls.append("loss")
            return super().from_scores(positive, negatives)

    plain, hooked = (MF(DATA.num_users, DATA.num_items) for _ in range(2))
    hooked.register_forward_hook(lambda *_: calls.append("hook"))
    graph, settings = DATA.graph_on("cuda", DATA.train), TrainSettings(max_steps=5)
    for model, loss in (plain, Counting()), (hooked, BPR()):
        Trainer(model, loss, UniformSampler(), graph, settings, seed=0).train_epoch()
    assert calls == ["loss"] * 5 + ["hook"] * 5


@pytest.mark.parametrize("name", ["uniform", "popularity", "dns"])
def test_an_epoch_that_is_drawn_at_once_has_each_pair_once_and_true_negatives(name):
    sampler = build(
        "sampler", job("model=mf", f"sampler={name}").sampler | {"epoch": "filtered_edge"}
    )
    sampler.setup(DATA.graph_on("cuda", DATA.train))
    batches = list(sampler.batches(1000, torch.Generator("cuda")))
    known, degrees = set(map(tuple, DATA.train.T.tolist())), DATA.train[0].bincount()
    rows = [row for b in batches for row in torch.column_stack([b.users, b.items]).tolist()]
    assert [len(batch) for batch in batches[:-1]] == [1000] * (len(known) // 1000)
    assert sorted((user, item) for user, item, *_ in rows) == sorted(known)
    assert not known & {(user, item) for user, _, *negatives in rows for item in negatives}
    assert [b.degree_sum for b in batches] == [degrees[b.users.cpu()].sum() for b in batches]


def test_a_sampler_that_changes_the_users_gets_their_whole_histories():
    class LastUser(UniformSampler):
        def complete(self, batch, generator, epoch):
            users = torch.full_like(batch.users, 5)
            return super().complete(replace(batch, users=users), generator, epoch)

    pairs = torch.tensor([[0, 1, 2, 3, 4, 5, 5, 5, 5], [0, 0, 0, 0, 0, 1, 2, 3, 4]])
    graph, sampler = DATA.graph_on("cuda", pairs), LastUser()
    model = YouTubeNet(DATA.num_items).to("cuda")
    sampler.setup(graph)
    batch = next(sampler.batches(9, torch.Generator("cuda")))
    table = model.item_embedding.weight.cpu()
    expected = [table[list({1, 2, 3, 4} - {own})].mean(0) for own in batch.positives.tolist()]
    torch.testing.assert_close(model(graph, batch).final.user.cpu(), torch.stack(expected))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3)[x.long()],
        lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
        lambda x: x.numpy(),
    ],
)
def test_a_pretended_gpu_refuses_what_a_real_one_does(mistake):
    mistake(torch.zeros(3))
    with pytest.raises((RuntimeError, TypeError), match=r"cuda|generator"):
        mistake(torch.zeros(3, device="cuda"))
