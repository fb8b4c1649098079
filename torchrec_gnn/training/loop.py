"""The training loop proper: batches in, weights changed."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from tqdm.auto import tqdm

from torchrec_gnn.batch import Batch
from torchrec_gnn.devices import seeded
from torchrec_gnn.errors import DivergedError, InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.ops import add_decay, half_sum_of_squares
from torchrec_gnn.ops.backend import can_read, timed_without_compiling
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.settings import TrainSettings
from torchrec_gnn.training.testing import embed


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
        self.batch_size = settings.rows_per_batch(sampler.num_rows, loss.steps_per_epoch)
        if self.batch_size < sampler.min_batch_size:
            raise InputError(
                f"{type(sampler).__name__} needs train.batch_size={sampler.min_batch_size} or more"
            )
        self.optimizer = torch.optim.Adam(self.learnt.parameters(), lr=settings.lr, fused=True)
        self.epoch = self.cuts = 0
        self.path: list[int] = []
        """For each epoch that was not rolled back, the learning-rate cuts made before it."""
        self.script: list[int] = []
        """Another trainer's `path`, to follow."""

    def train_epoch(self) -> dict[str, float]:
        """Returns the mean of each loss term over the steps, and the time taken."""
        row, seconds = timed_without_compiling(self._train_epoch)
        return row | {"time/epoch_s": seconds, "time/rows_per_s": self.sampler.num_rows / seconds}

    def _train_epoch(self) -> dict[str, float]:
        if self.epoch < len(self.script):
            self.cuts = self.script[self.epoch]
        self.epoch += 1
        self.learnt.train()
        steps = math.ceil(self.sampler.num_rows / self.batch_size)
        totals: dict[str, Tensor | float] = defaultdict(float)
        with seeded(self.device, self.seed, self.epoch) as generator:
            batches = self.sampler.batches(self.batch_size, generator, self.epoch)
            shown = tqdm(batches, total=steps, leave=False, delay=2, disable=None)
            for done, batch in enumerate(shown, 1):
                lr = self.settings.learning_rate(len(self.path) + done / steps, self.cuts)
                self.optimizer.param_groups[0]["lr"] = lr
                for name, term in self.step(batch).items():
                    totals[name] += term.detach()  # stays on the device until the epoch ends
        means = {f"train/{name}": float(total) / steps for name, total in totals.items()}
        loss = sum(means.values())
        self._check_finite(loss)
        self.path.append(self.cuts)
        return {"train/loss": loss, **means, "train/lr": lr}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        self.optimizer.zero_grad()
        vectors, decay = self.model(self.graph, self.loss.extend(batch)), self.loss.table_decay
        # Left to autograd, table L2 and clipping would take five passes over each table, not one.
        is_fused = decay and all(
            isinstance(t, nn.Parameter) and t.requires_grad for t in vectors.tables
        )
        terms = self.loss(vectors, with_l2=False) if is_fused else self.loss(vectors)
        torch.autograd.backward(list(terms.values()))
        squares = {table: _decayed(table, decay) for table in vectors.tables} if is_fused else {}
        if squares:
            terms["l2"] = torch.stack(list(squares.values()))[:, 0].sum() * (decay / 2)
        if self.settings.clip_norm is not None:
            self._clip(self.settings.clip_norm, squares)
        self.optimizer.step()
        return terms

    def _clip(self, limit: float, squares: dict[Tensor, Tensor]) -> None:
        grads = {
            weight: weight.grad for weight in self.learnt.parameters() if weight.grad is not None
        }
        parts = [
            squares[w][1] if w in squares else 2 * half_sum_of_squares(g) for w, g in grads.items()
        ]
        norm = torch.stack(parts).sum().sqrt()
        if not can_read(norm) or norm > limit:
            nn.utils.clip_grads_with_norm_(list(grads), limit, norm)

    def roll_back(self, weights: dict[str, Tensor], path: list[int]) -> None:
        """Returns to earlier weights, and cuts the learning rate. Adam's moments carry on."""
        self.learnt.load_state_dict(weights)
        self.path, self.cuts = list(path), self.cuts + 1

    def embed(self) -> dict[str, Tensor]:
        self.learnt.eval()
        return embed(self.model, self.graph)

    def weights(self) -> dict[str, Tensor]:
        """A copy on the CPU, which `learnt.load_state_dict` puts back."""
        return {key: value.to("cpu", copy=True) for key, value in self.learnt.state_dict().items()}

    def state_dict(self) -> dict[str, Any]:
        """It shares the live tensors."""
        position = {"epoch": self.epoch, "cuts": self.cuts, "path": list(self.path)}
        return position | {
            "weights": dict(self.learnt.state_dict()),
            "optimizer": self.optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self.cuts, self.path = state["epoch"], state["cuts"], list(state["path"])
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


def _decayed(table: Tensor, decay: float) -> Tensor:
    if table.grad is None:
        table.grad = torch.zeros_like(table)
    return add_decay(table.grad, table, decay)
