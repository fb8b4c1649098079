import argparse
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from experiments.benchmarks import inputs
from experiments.benchmarks.layers import contenders
from experiments.benchmarks.plain import peers_of
from experiments.benchmarks.plain.graph_models import joint_edges

OPTIONS = argparse.Namespace(data_root=None, device="cpu")


def gradient(loss, model):
    found = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return torch.cat([part.flatten() for part in found])


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("recipe", inputs.RECIPES)
def test_a_peer_does_the_same_work(recipe):
    trainer = inputs.trainer(recipe, "random_3000", 20, OPTIONS)
    for module in trainer.learnt.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    for weight in trainer.learnt.parameters():  # some start too near zero to tell a difference
        weight.data.normal_(std=0.3)
    trainer.loss.margin, trainer.loss.l2_weight = 0.2, 0.01
    batch = next(trainer.sampler.batches(40, torch.Generator()))
    ours = sum(trainer.loss(trainer.model(trainer.graph, trainer.loss.extend(batch))).values())
    expected = gradient(ours, trainer.model)
    for peer in peers_of(trainer):
        torch.testing.assert_close(theirs := peer.loss(batch), ours)
        tolerance = {"atol": 1e-5 * expected.abs().max(), "rtol": 1e-4}
        torch.testing.assert_close(gradient(theirs, peer), expected, **tolerance)

    # A step adds table L2 and clips by itself.
    trainer.settings = trainer.settings.model_copy(update={"clip_norm": float(expected.norm()) / 2})
    torch.testing.assert_close(sum(trainer.step(batch).values()), ours)
    stepped = [
        torch.zeros_like(w) if w.grad is None else w.grad for w in trainer.model.parameters()
    ]
    torch.testing.assert_close(
        torch.cat([part.flatten() for part in stepped]), expected / 2, **tolerance
    )


def test_layers_and_their_peers_give_the_same_vectors():
    pairs = inputs.graph("random_3000", OPTIONS).interactions
    x = torch.randn(sum(pairs.shape), 20)
    for ours, peer in contenders(joint_edges(pairs), *x.shape).values():
        torch.testing.assert_close(ours(x), peer(x))


@pytest.mark.slow
def test_the_command_prints_a_ratio_for_each_measure():
    suites = "epochs steps layers ranking sampling set_up loading floors".split()
    options = "--rounds=1 --seconds=0 --rows=9000 --models=sage --suites".split()
    command = sys.executable, "-m", "experiments.benchmarks", "demo:16", *options, *suites
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    ratios = re.findall(r"^\|.* \| ([\d.e+-]+)× ", output, re.MULTILINE)
    assert len(ratios) == 1 + 1 + 5 + 3 + 6 + 4 + 1 + 7
    assert min(map(float, ratios)) > 0
