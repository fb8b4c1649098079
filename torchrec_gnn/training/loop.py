"""The training loop proper: batches in, weights changed."""

import logging
import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from tqdm.auto import tqdm

from torchrec_gnn.batch import Batch, Fanout
from torchrec_gnn.devices import seeded
from torchrec_gnn.errors import DivergedError, InputError
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender
from torchrec_gnn.ops import add_decay, half_sum_of_squares, take
from torchrec_gnn.ops.backend import can_read, timed_without_compiling
from torchrec_gnn.ops.row_updates import RowAdam, RowGradient, row_gradients
from torchrec_gnn.ranks import ALONE, Ranks
from torchrec_gnn.samplers import Sampler
from torchrec_gnn.training.cuda_graphs import GraphedStep, can_capture
from torchrec_gnn.training.settings import TrainSettings
from torchrec_gnn.training.sharing import Sharing, why_indivisible
from torchrec_gnn.training.testing import embed

log = logging.getLogger(__name__)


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
        ranks: Ranks = ALONE,
    ) -> None:
        self.model, self.loss, self.sampler = model, loss, sampler
        self.graph, self.settings, self.seed = Graph.of(data), settings, seed
        self.device = self.graph.interactions.row.device
        self.learnt = nn.ModuleDict({"model": model, "loss": loss}).to(self.device)
        model.check(self.graph)
        sampler.max_rows = None
        sampler.setup(self.graph)
        loss.setup(self.graph)
        self.batch_size = settings.rows_per_batch(sampler.num_rows, loss.steps_per_epoch)
        if self.batch_size < sampler.min_batch_size:
            raise InputError(
                f"{type(sampler).__name__} needs train.batch_size={sampler.min_batch_size} or more"
            )
        sampler.max_rows = settings.max_steps and settings.max_steps * self.batch_size
        self.sparse_tables = [
            weight
            for name, weight in model.named_parameters()
            if settings.updates_rows and model.rows.get(name) in ("user", "item")
            if weight.requires_grad and weight.dim() == 2 and len(weight)
        ]
        # Sampled hops, row updates and exchanges between ranks all read sizes back.
        is_static = settings.route == "full" and not self.sparse_tables and ranks.size == 1
        is_graphed = self.device.type == "cuda" and is_static and can_capture(self.learnt, sampler)
        self.graphed = GraphedStep(self.device) if is_graphed else None
        # A graph would keep the number that it was captured with.
        lr = torch.tensor(settings.lr, device=self.device) if is_graphed else settings.lr
        self.optimizer = RowAdam(self.learnt.parameters(), lr, fused=True)
        cause = why_indivisible(model, loss, sampler, settings)
        if cause and ranks.size > 1:
            log.warning(f"Every rank computes whole batches, because of {cause}.")
        self.sharing = Sharing(ranks, loss, not cause, self.graph.num_items)
        ranks.follow_first(self.learnt.state_dict().values())
        self.is_quiet = ranks.rank > 0 or None
        """As `tqdm` takes it."""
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
        if self.graphed and self.model.redraws_graph:
            self.graphed.clear()
        lr = math.nan
        steps = math.ceil(self.sampler.num_rows / self.batch_size)
        totals: dict[str, Tensor | float] = defaultdict(float)
        with seeded(self.device, self.seed, self.epoch) as generator:
            batches = self.sampler.batches(self.batch_size, generator, self.epoch)
            shown = tqdm(batches, total=steps, leave=False, delay=2, disable=self.is_quiet)
            for done, batch in enumerate(shown, 1):
                now = self.settings.learning_rate(len(self.path) + done / steps, self.cuts)
                if now != lr:
                    self._set_lr(lr := now)
                for name, term in self.step(batch).items():
                    totals[name] += term  # stays on the device until the epoch ends
        means = {f"train/{name}": float(total) / steps for name, total in totals.items()}
        loss = sum(means.values())
        self._check_finite(loss)
        self.path.append(self.cuts)
        return {"train/loss": loss, **means, "train/lr": lr}

    def _set_lr(self, lr: float) -> None:
        group = self.optimizer.param_groups[0]
        group["lr"] = group["lr"].fill_(lr) if isinstance(group["lr"], Tensor) else lr

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Returns the loss terms, which the next step may overwrite."""
        if self.graphed and self.learnt.training:
            return self.graphed(self._step, batch)
        return self._step(batch)

    def _step(self, batch: Batch) -> dict[str, Tensor]:
        self.optimizer.zero_grad()
        part, decay = self.sharing.part_of(self._routed(batch)), self.loss.table_decay
        with row_gradients(self.sparse_tables) as touched:
            vectors = self.model(self.graph, part)
            # Left to autograd, table L2 and clipping would take five passes over each table.
            is_fused = decay and all(
                isinstance(t, nn.Parameter) and t.requires_grad for t in vectors.tables
            )
            terms = self.loss(vectors, with_l2=False) if is_fused else self.loss(vectors)
            terms = self.sharing.weighted(terms, part)
            torch.autograd.backward(list(terms.values()))
        self.sharing.exchange(terms, list(self._gradients({}).values()), touched)
        squares = {t: _decayed(t, decay, touched) for t in vectors.tables} if is_fused else {}
        if squares:
            terms["l2"] = torch.stack(list(squares.values()))[:, 0].sum() * (decay / 2)
        if self.settings.clip_norm is not None:
            _clip(self._gradients(touched), self.settings.clip_norm, squares)
        if self.graphed:  # Adam insists on this within a capture, and warns of it outside one
            self.optimizer.param_groups[0]["capturable"] = torch.cuda.is_current_stream_capturing()
        self.optimizer.step()
        for table, gradient in touched.items():
            self.optimizer.step_rows(table, gradient)
        return {name: term.detach() for name, term in terms.items()}

    def _routed(self, batch: Batch) -> Batch:
        batch, settings = self.loss.extend(batch), self.settings
        if settings.route == "full":
            return batch
        hidden = (batch.users, batch.positives) if settings.hide_targets else None
        return replace(batch, fanout=Fanout(settings.fanout, hidden))

    def _gradients(self, touched: dict[Tensor, RowGradient]) -> dict[Tensor, Tensor]:
        dense = {w: w.grad for w in self.learnt.parameters() if w.grad is not None}
        return {table: own.values for table, own in touched.items()} | dense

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
        # Adam's options depend on the device, which may be another than the checkpoint's.
        options = self.optimizer.state_dict()["param_groups"]
        self.optimizer.load_state_dict(state["optimizer"] | {"param_groups": options})
        if self.graphed:
            self.graphed.clear()

    @torch.no_grad()
    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            problem = f"the loss is not finite ({loss})"
        elif not all(weight.sum().isfinite() for weight in self.learnt.parameters()):
            problem = "the weights are not finite"
        else:
            return
        raise DivergedError(problem)


def _decayed(table: Tensor, decay: float, touched: dict[Tensor, RowGradient]) -> Tensor:
    if table in touched:
        rows, values = touched[table] = touched[table].nonzero()
        return add_decay(values, take(table.detach(), rows), decay)
    if table.grad is None:
        table.grad = torch.zeros_like(table)
    return add_decay(table.grad, table, decay)


def _clip(grads: dict[Tensor, Tensor], limit: float, squares: dict[Tensor, Tensor]) -> None:
    parts = [
        squares[w][1] if w in squares else 2 * half_sum_of_squares(g) for w, g in grads.items()
    ]
    norm = torch.stack(parts).sum().sqrt()
    if not can_read(norm) or norm > limit:
        torch._foreach_mul_(list(grads.values()), (limit / (norm + 1e-6)).clamp(max=1))
