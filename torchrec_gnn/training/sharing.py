"""How ranks divide a batch, such that their gradients add up to those of one process."""

from dataclasses import replace

import torch
from torch import Tensor

from torchrec_gnn.batch import ROW_FIELDS, Batch
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender, PinSAGE
from torchrec_gnn.ops.row_updates import RowGradient
from torchrec_gnn.ranks import Ranks
from torchrec_gnn.samplers import MixGCFSampler, Sampler
from torchrec_gnn.training.settings import TrainSettings

# Exact types, since a subclass may tie rows together, or draw by their position.
MODELS = {
    *("MF", "UltraGCN", "LightGCN", "LightGCNpp", "CosineGCN", "Hybrid"),
    *("NGCF", "SAGE", "SimpleX", "YouTubeNet", "PinSAGE"),
}
MEANS = {"BPR", "Hinge", "Softmax", "Binary", "MSE", "CCL", "SSM", "BSL", "Multinomial"}
SUMS = {"BCE", "UltraGCNLoss"}


def _is_one_of(part: object, names: set[str]) -> bool:
    return type(part).__name__ in names and type(part).__module__.startswith("torchrec_gnn.")


def why_indivisible(
    model: GraphRecommender, loss: Loss, sampler: Sampler, settings: TrainSettings
) -> str | None:
    """What ties a batch's rows together, or draws by their position, if anything does."""
    has_queries = sampler.epoch == "item" and not getattr(loss, "user_weight", 0)
    causes = {
        type(model).__name__: not _is_one_of(model, MODELS),
        type(loss).__name__: not _is_one_of(loss, MEANS | SUMS),
        type(sampler).__name__: isinstance(sampler, MixGCFSampler),
        "loss.contrast": loss.contrast is not None,
        "loss.l2=norm": loss.l2 == "norm",
        "loss.pool_positives": getattr(loss, "pool_positives", False),
        "a learnt score": not _is_one_of(loss.score, {"Dot", "Cosine"}),
        "model.node_dropout": getattr(model, "node_dropout", 0) and settings.route == "sampled",
        "drawing PinSAGE's queries": isinstance(model, PinSAGE) and not has_queries,
    }
    return next((cause for cause, applies in causes.items() if applies), None)


class Sharing:
    def __init__(self, ranks: Ranks, loss: Loss, is_divided: bool, num_items: int) -> None:
        self.ranks, self.is_divided, self.num_items = ranks, is_divided, num_items
        self.is_summed = _is_one_of(loss, SUMS)

    def part_of(self, batch: Batch) -> Batch:
        if not self.is_divided or self.ranks.size == 1 or len(batch) < self.ranks.size:
            return batch
        rows = self.ranks.share_of(len(batch))
        own = {
            name: part[rows] for name in ROW_FIELDS if (part := getattr(batch, name)) is not None
        }
        own |= {"needs_all_items": batch.embeds_all(self.num_items), "degree_sum": None}
        return replace(batch, **own, whole=batch, first_row=rows.start)

    def weighted(self, terms: dict[str, Tensor], part: Batch) -> dict[str, Tensor]:
        """What this rank adds to each of the whole batch's terms."""
        if self.ranks.size == 1:
            return terms
        if part.whole is None:
            return {name: term / self.ranks.size for name, term in terms.items()}
        share = len(part) / len(part.whole)
        return {
            name: term if self.is_summed and name != "l2" else term * share
            for name, term in terms.items()
        }

    @torch.no_grad()
    def exchange(
        self, terms: dict[str, Tensor], grads: list[Tensor], touched: dict[Tensor, RowGradient]
    ) -> None:
        """Makes each of these the whole batch's. Of a `touched` table, only those rows travel."""
        if self.ranks.size == 1:
            return
        totals = torch.stack(list(terms.values()))
        self.ranks.add_up([totals, *grads])
        terms.update(zip(list(terms), totals, strict=True))
        for table, own in touched.items():
            parts = map(RowGradient, *map(self.ranks.gathered, own))
            touched[table] = RowGradient.sum(list(parts), table)
