"""The training loop proper: batches in, weights changed."""

import math
import time
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from tqdm.auto import tqdm

from torchrec_gnn.batch import Batch
from torchrec_gnn.errors import DivergedError
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.devices import seeded
from torchrec_gnn.training.settings import TrainSettings


class Trainer:
    """Trains a model on one graph, an epoch at a time, on the device that the graph is on."""

    def __init__(
        self,
        model: GraphRecommender,
        loss: Loss,
        sampler: Sampler,
        data: HeteroData | Graph,
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.model, self.loss, self.sampler = model, loss, sampler
        self.graph, self.settings, self.seed = Graph.of(data), settings, seed
        self.device = self.graph.interactions.row.device
        self.learnt = nn.ModuleDict({"model": model, "loss": loss}).to(self.device)
        model.check(self.graph)
        sampler.setup(self.graph)
        loss.setup(self.graph)
        self.batch_size = settings.rows_per_batch(len(sampler))
        self.optimizer = torch.optim.Adam(self.learnt.parameters(), lr=settings.lr, fused=True)
        self.epoch = 0

    def train_epoch(self) -> dict[str, float]:
        """Returns the mean of each loss term over the steps, and the time taken."""
        start = time.perf_counter()
        self.epoch += 1
        self.learnt.train()
        steps = math.ceil(len(self.sampler) / self.batch_size)
        totals: dict[str, Tensor | float] = defaultdict(float)
        with seeded(self.device, self.seed, self.epoch) as generator:
            batches = self.sampler.batches(self.batch_size, generator, self.epoch)
            for batch in tqdm(batches, total=steps, leave=False, delay=2, disable=None):
                for name, term in self.step(batch).items():
                    totals[name] += term.detach()  # stays on the device until the epoch ends
        means = {f"train/{name}": float(total) / steps for name, total in totals.items()}
        loss = sum(means.values())
        self._check_finite(loss)
        return {"train/loss": loss, **means, "time/epoch_s": time.perf_counter() - start}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        self.optimizer.zero_grad()
        terms = self.loss(self.model(self.graph, batch))
        torch.autograd.backward(list(terms.values()))
        self.optimizer.step()
        return terms

    @torch.no_grad()
    def embed(self) -> dict[str, Tensor]:
        self.learnt.eval()
        return self.model(self.graph)

    def weights(self) -> dict[str, Tensor]:
        """A copy on the CPU, which `learnt.load_state_dict` puts back."""
        return {key: value.to("cpu", copy=True) for key, value in self.learnt.state_dict().items()}

    def state_dict(self) -> dict[str, Any]:
        optimizer = self.optimizer.state_dict()
        return {"epoch": self.epoch, "weights": self.weights(), "optimizer": optimizer}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.learnt.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])

    @torch.no_grad()
    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            problem = f"the loss is not finite ({loss})"
        elif not all(weight.sum().isfinite() for weight in self.learnt.parameters()):
            problem = "the weights are not finite"
        else:
            return
        raise DivergedError(problem)
