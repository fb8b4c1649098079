"""A sampled step, beside the same on a tenth of the graph and beside PyG's neighbour loader."""

import argparse
import itertools
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.loader import LinkNeighborLoader
from torch_geometric.nn import LGConv

from experiments.benchmarks.steps import stepper
from experiments.benchmarks.timing import Row, race
from experiments.composing import job
from experiments.planted import planted_pairs
from torchrec_gnn.cli.schema import build
from torchrec_gnn.graph import Graph
from torchrec_gnn.ops import Edges, Pattern
from torchrec_gnn.training import Trainer

LAYERS, FANOUT, BATCH, STEPS = 2, 10, 1024, 200


def sampled(options: argparse.Namespace) -> Iterator[Row]:
    for pairs in options.pairs:
        graphs = [_graph(count, options.device) for count in (pairs, pairs // 10)]
        for model in "pinsage", "lightgcn":
            trainers = [_trainer(model, graph) for graph in graphs]
            ours, tenth = (stepper(trainer, trainer.step) for trainer in trainers)
            label = f"Sampled `{model}` step", f"{pairs:,} pairs"
            yield Row(*label, "ours on a tenth", race(ours, tenth, options))
        yield Row(*label, "`LinkNeighborLoader`", race(ours, _pyg_step(trainers[0]), options))


def _graph(count: int, device: str) -> Graph:
    pairs, *shape = planted_pairs(count)
    users, items = pairs.to(device)
    return Graph(Edges(Pattern(users, items, (shape[0], shape[1]))))


def _trainer(name: str, graph: Graph) -> Trainer:
    size = f"train.batch_size={BATCH}", f"train.max_steps={STEPS}", f"model.num_layers={LAYERS}"
    config = job(f"model={name}", "train.route=sampled", f"train.fanout={FANOUT}", *size)
    model = build("model", config.model, num_users=graph.num_users, num_items=graph.num_items)
    parts = build("loss", config.loss), build("sampler", config.sampler)
    return Trainer(model, *parts, graph, config.train, seed=0)


def _pyg_step(trainer: Trainer) -> Callable[[], None]:
    """On our triples, with the whole graph's degrees, a sparse table and `SparseAdam`."""
    graph, device = trainer.graph, trainer.device
    users, items = graph.interactions.row.cpu(), graph.interactions.col.cpu() + graph.num_users
    edges = torch.stack([torch.cat([users, items]), torch.cat([items, users])])
    factor = torch.cat([graph.user_degree, graph.item_degree]).clamp(min=1).rsqrt()
    batch = next(trainer.sampler.batches(BATCH * STEPS, torch.Generator(device)))
    links = torch.stack([batch.users.repeat_interleave(2), batch.items.flatten() + graph.num_users])
    data = Data(edge_index=edges, num_nodes=len(factor))
    loader = LinkNeighborLoader(data, [FANOUT] * LAYERS, links.cpu(), batch_size=2 * BATCH)
    samples = itertools.chain.from_iterable(itertools.repeat(loader))
    table, conv = (
        torch.nn.Embedding(len(factor), 64, sparse=True).to(device),
        LGConv(normalize=False),
    )
    optimizer = torch.optim.SparseAdam(table.parameters())

    def step() -> None:
        sample = next(samples).to(device)
        weight, layers = factor[sample.n_id][sample.edge_index].prod(0), [table(sample.n_id)]
        for _ in range(LAYERS):
            layers.append(conv(layers[-1], sample.edge_index, weight))
        rows = [layer[sample.edge_label_index] for layer in layers]
        scores = torch.stack(rows).mean(0).prod(0).sum(1).view(-1, 2)
        optimizer.zero_grad()
        loss = F.softplus(scores[:, 1] - scores[:, 0]).mean()
        (loss + 1e-4 * rows[0].square().sum() / (2 * BATCH)).backward()
        optimizer.step()

    return step
