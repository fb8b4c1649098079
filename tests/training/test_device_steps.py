"""The code that a GPU runs, run on the CPU: the same numbers, and nothing read back in a step."""

import copy
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from experiments.composing import job, options_of, trained_models
from experiments.grid import planted_clusters
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.graph import Graph
from torchrec_gnn.models import YouTubeNet
from torchrec_gnn.ops import backend, dense, draws
from torchrec_gnn.samplers import UniformSampler
from torchrec_gnn.training import Trainer

# The larger catalogue makes PinSAGE and the batches number their items.
DATA = planted_clusters(users=1200, groups=40)
FEATURED = DATA.with_features(DATA.items.ids, torch.eye(DATA.num_items)[:, :70].to_sparse())
RECIPES = [
    *(f"model={name}" for name in trained_models()),
    *(f"model=lightgcn sampler={name}" for name in options_of("sampler")),
    *(f"model=lightgcn loss={name} sampler=shared" for name in options_of("loss")),
    "model=simplex model.pooling=user_attention model.attend_to_padding=true model.max_history=5",
    "model=ngcf model.node_dropout=0.1",
    "model=pinsage sampler.curriculum=false sampler.num_negatives=9 model.num_neighbors=2",
]


class Reads(TorchDispatchMode):
    """Notes each operation whose result, or its size, the host would have to wait for."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {
            *operation.tags
        }
        if operation.__name__.startswith(("index.", "index_put")):  # only a mask makes those wait
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if (kwargs or {}).get("output_size") is not None:
            waits = False
        if waits:
            self.found.append(operation.__name__)
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_reads_nothing_back_and_gives_the_cpus_gradients(monkeypatch, recipe):
    config, results = job(*recipe.split(), "train.batch_size=8"), []
    data = FEATURED if recipe == "model=pinsage" else DATA
    model = build_model(config.model, data)
    monkeypatch.setattr(dense, "WORK_PER_DRAW", 0)  # the CPU's own dropout has other masks
    monkeypatch.setattr(draws, "WORK_PER_DRAW", 0)  # and so have its draws
    for on_gpu in False, True:
        monkeypatch.setattr(backend, "AS_IF_ON_A_GPU", on_gpu)
        parts = copy.deepcopy(model), build("loss", config.loss), build("sampler", config.sampler)
        trainer = Trainer(*parts, data.graph(), config.train, seed=0)
        torch.manual_seed(0)
        batches = trainer.sampler.batches(8, torch.Generator().manual_seed(0))
        trainer.step(next(batches))  # sorts the graph
        with Reads() as reads, monkeypatch.context() as patch:
            for name in ("tolist", "numpy") if on_gpu else ():  # these bypass the dispatcher
                patch.setattr(torch.Tensor, name, None)
            terms = trainer.step(next(batches))
        results.append((terms, [weight.grad for weight in trainer.model.parameters()]))
    assert reads.found == []
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


def test_reads_are_noticed():
    x = torch.arange(4)
    with Reads() as reads:
        int(x.sum()), x[x > 1], x.unique(), x.repeat_interleave(x), x[x]
    assert len(reads.found) == 4


def test_a_sampler_that_changes_the_users_gets_their_whole_histories(monkeypatch):
    class Heaviest(UniformSampler):
        def complete(self, batch, generator, epoch):
            users = self.graph.user_degree.argmax().expand(len(batch))
            return super().complete(replace(batch, users=users), generator, epoch)

    graph, sampler, model = Graph.of(DATA.graph()), Heaviest(), YouTubeNet(DATA.num_items)
    sampler.setup(graph)
    batch = next(sampler.batches(64, torch.Generator()))
    expected = model(graph, batch).final.user
    monkeypatch.setattr(backend, "AS_IF_ON_A_GPU", True)
    torch.testing.assert_close(model(graph, batch).final.user, expected)
