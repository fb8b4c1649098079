"""The peers: each model as a competent PyG user would write it, from the papers' formulas.

Each starts from a copy of our weights, and a test shows that its loss and gradients equal ours.
"""

from experiments.benchmarks.plain.base import Plain
from experiments.benchmarks.plain.gathered import Gathered
from experiments.benchmarks.plain.graph_models import PlainNGCF, PlainSAGE, TunedPyG
from experiments.benchmarks.plain.pinsage import PlainPinSAGE, SparsePinSAGE
from torchrec_gnn import models
from torchrec_gnn.training import Trainer

PEERS: dict[type, list[type[Plain]]] = {
    models.LightGCN: [TunedPyG],
    models.NGCF: [PlainNGCF],
    models.SAGE: [PlainSAGE],
    models.PinSAGE: [PlainPinSAGE, SparsePinSAGE],
}


def peers_of(trainer: Trainer) -> list[Plain]:
    return [peer(trainer) for peer in PEERS.get(type(trainer.model), [Gathered])]
