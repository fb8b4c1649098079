import argparse

import pytest
import torch

from experiments.benchmarks import inputs
from experiments.benchmarks.plain import peer_of

OPTIONS = argparse.Namespace(data_root=None, device="cpu")


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("recipe", inputs.RECIPES)
def test_a_peer_does_the_same_work(recipe):
    trainer = inputs.trainer(recipe, "random_3000", 20, OPTIONS)
    for module in trainer.learnt.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    for weight in trainer.learnt.parameters():  # some start too near zero to tell a difference
        weight.data.normal_(std=0.3)
    trainer.loss.margin = 0.2
    peer, batch = peer_of(trainer), next(trainer.sampler.batches(40, torch.Generator()))
    ours = sum(trainer.loss(trainer.model(trainer.graph, trainer.loss.extend(batch))).values())
    theirs = peer.loss(batch)
    torch.testing.assert_close(ours, theirs)
    gradients = []
    for loss, model in (ours, trainer.model), (theirs, peer):
        found = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
        gradients.append(torch.cat([gradient.flatten() for gradient in found]))
    torch.testing.assert_close(*gradients, atol=1e-5 * gradients[1].abs().max(), rtol=1e-4)
