"""A finished run in one file, which needs neither the data nor the config that made it."""

import copy
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.protocol import plan
from torchrec_gnn.data.stored import from_plain, to_plain
from torchrec_gnn.devices import choose_device
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import MODEL
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import Loss
from torchrec_gnn.models import GraphRecommender, Hybrid
from torchrec_gnn.options import Described
from torchrec_gnn.scores import Cosine, Dot, Score
from torchrec_gnn.tensor_files import read_run, save_tensors
from torchrec_gnn.training.recipe import Recipe
from torchrec_gnn.training.settings import EvalSettings
from torchrec_gnn.training.testing import embed, measure


@dataclass(frozen=True)
class SavedRun:
    model: GraphRecommender
    """With the chosen weights, on the CPU, in evaluation mode."""
    loss: Loss
    """Its `ranking_score` is how the run ranks."""
    dataset: Dataset
    recipe: dict[str, Any]
    best_epoch: int | None = None
    """None in format 1."""
    recalls: dict[str, float] = field(default_factory=dict)
    """As in `metrics.json`, from format 3 on."""
    tested_weights: dict[str, Tensor] | None = field(default=None, repr=False)
    """Under `final`, from format 4 on: those of the model and loss that the test was of."""

    @staticmethod
    def of(saved: dict[str, Any], trust: bool) -> SavedRun:
        """From the content of `model.pt`."""
        recipe = saved["recipe"]
        model, loss = (_rebuild(recipe[part], trust) for part in ("model", "loss"))
        _learnt(model, loss).eval().load_state_dict(saved["weights"])
        outcome = saved.get("best_epoch"), saved.get("recalls", {}), saved.get("tested_weights")
        return SavedRun(model, loss, from_plain(saved["dataset"]), recipe, *outcome)

    def graph(self, device: torch.device | str = "cpu") -> Graph:
        """What the model learnt from."""
        pairs = plan(self.dataset, self.recipe["protocol"]).final_train
        return self.dataset.graph_on(device, pairs)

    def embed(self, graph: Graph | None = None) -> dict[str, Tensor]:
        """The final vectors, by default on `graph()`. The model moves to the graph's device."""
        graph = graph or self.graph()
        return embed(self.model.to(graph.interactions.row.device), graph)

    def evaluate(
        self, ks: Sequence[int] | None = None, device: str = "cpu", all_users: bool = False
    ) -> dict[str, Any]:
        """Tests the model again, by default at the run's own cut-offs and on its own sample of
        users. As in `metrics.json`, so under `final` it is the model from before the last fit.
        """
        settings = self.recipe["eval"] | ({"test_users": None} if all_users else {})
        if ks is not None:
            ks = [ks] if isinstance(ks, int) else list(ks)
            settings = settings | {"ks": ks, "monitor": f"recall@{ks and ks[0]}"}
        tested = self._tested(choose_device(device))
        metrics, _ = measure(
            *tested, self.dataset, self.recipe["protocol"], EvalSettings(**settings)
        )
        return metrics if self.best_epoch is None else metrics | {"best_epoch": self.best_epoch}

    def _tested(self, device: torch.device) -> tuple[GraphRecommender, Score, Graph]:
        if self.recipe["protocol"] != "final":
            return self.model.to(device), self.loss.ranking_score.to(device), self.graph(device)
        if self.model.has_vectors and self.tested_weights is None:
            raise InputError(
                "this protocol=final run is from a release that kept only the model that learnt "
                "the test pairs too, so it cannot be tested. Its metrics.json has the test"
            )
        model, loss = copy.deepcopy((self.model, self.loss))
        learnt = _learnt(model, loss).to(device)
        graph = self.dataset.graph_on(device, self.dataset.train)
        if self.tested_weights is None:
            model.start_from(graph)
        else:
            learnt.load_state_dict(self.tested_weights)
        return model, loss.ranking_score, graph


def save_run(
    folder: Path,
    recipe: Recipe,
    graph: Graph,
    dataset: Dataset,
    metrics: dict[str, Any],
    tested_weights: dict[str, Tensor] | None,
) -> None:
    model, learnt = recipe.model, _learnt(recipe.model, recipe.loss)
    weights = {name: weight.cpu() for name, weight in learnt.state_dict().items()}
    content = {
        "recipe": recipe.describe(),
        "weights": weights,
        "tested_weights": tested_weights,
        "best_epoch": metrics["best_epoch"],
        "recalls": {
            key: value
            for key, value in metrics.items()
            if "/recall@" in key or key == "data/users_testable"
        },
        "dataset": to_plain(dataset),
    }
    names: dict[type, str] = {Dot: "dot", Cosine: "cosine"}
    is_plain = model.ranks_by_vectors or type(model) is Hybrid
    if is_plain and (score := names.get(type(recipe.loss.ranking_score))):
        # Where the vectors are the tables themselves, as in MF, the file holds them once.
        tables = {id(table): weights[name] for name, table in learnt.named_parameters()}
        with torch.no_grad():
            final = model.eval()(graph)
        vectors = {key: tables.get(id(part), part).detach().cpu() for key, part in final.items()}
        is_content = model.embeds_new_items
        content["served"] = {"vectors": vectors, "score": score, "embeds_new_items": is_content}
        content["served"]["own_columns"] = model.own_columns
        if isinstance(model, Hybrid) and not model.ranks_by_vectors:
            content["served"]["mixture"] = [part.cpu() for part in model.mixture(graph)]
    save_tensors(content, folder / MODEL)


def load_run(folder: str | Path, trust: bool = False) -> SavedRun:
    """Opens a finished run. Classes from outside this package are imported only with `trust`."""
    return SavedRun.of(read_run(folder), trust)


def _learnt(model: GraphRecommender, loss: Loss) -> nn.ModuleDict:
    return nn.ModuleDict({"model": model, "loss": loss})


def _rebuild(description: Any, trust: bool) -> Any:
    """The inverse of `Described.describe`."""
    if not (isinstance(description, dict) and "_target_" in description):
        return description
    options = {key: _rebuild(value, trust) for key, value in description.items()}
    target = options.pop("_target_")
    if not (trust or target.startswith("torchrec_gnn.")):
        raise InputError(f"this run uses {target}; pass trust=True, or --trust, to import it")
    module, _, name = target.rpartition(".")
    try:
        cls = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"this run uses {target}, which cannot be imported: {error}") from None
    if not (isinstance(cls, type) and issubclass(cls, Described)):
        raise InputError(f"this run names {target}, which is not a model, loss or score")
    return cls(**options)
