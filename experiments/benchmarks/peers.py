"""The peers, each at its best. `python -m` runs one in a process of its own and prints its time."""

import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.nn.models import LightGCN
from torch_geometric.utils import to_torch_csr_tensor

from torchrec_gnn import load_run
from torchrec_gnn.batch import Batch
from torchrec_gnn.cli.allocator import reuse_freed_memory
from torchrec_gnn.graph import Graph
from torchrec_gnn.samplers import UniformSampler
from torchrec_gnn.training import SavedRun
from torchrec_gnn.training.protocol import plan

WARM_UP_STEPS = 2


class TunedPyG:
    """PyG's `LightGCN` with `normalize=False`, on a CSR matrix that is normalised once."""

    def __init__(self, pairs: Tensor, num_users: int, num_items: int, width: int, layers: int):
        self.num_users, num_nodes = num_users, num_users + num_items
        edges = torch.stack([pairs[0], pairs[1] + num_users])
        edges, weight = gcn_norm(
            torch.cat([edges, edges.flip(0)], dim=1), num_nodes=num_nodes, add_self_loops=False
        )
        self.adjacency = to_torch_csr_tensor(edges, weight, size=num_nodes)
        self.model = LightGCN(num_nodes, width, layers, normalize=False).to(pairs.device)

    def loss(self, batch: Batch, l2_weight: float) -> Tensor:
        users, items = batch.users, batch.items.T.flatten() + self.num_users
        scores = self.model(self.adjacency, torch.stack([users.repeat(2), items]))
        # PyG's penalty lacks the paper's factor of a half.
        return self.model.recommendation_loss(
            *scores.chunk(2), node_id=torch.cat([users, items]), lambda_reg=l2_weight / 2
        )


def pyg_epoch(run: SavedRun, steps: int, device: str) -> float:
    """Seconds for an epoch of the run's recipe, scaled up from `steps` steps.

    The peer gets the product's sampler, and fused Adam.
    """
    recipe, dataset = run.recipe, run.dataset
    pairs = plan(dataset, recipe["protocol"]).train.to(device)
    shape = recipe["model"]["embedding_dim"], recipe["model"]["num_layers"]
    peer = TunedPyG(pairs, dataset.num_users, dataset.num_items, *shape)
    optimizer = torch.optim.Adam(peer.model.parameters(), recipe["train"]["lr"], fused=True)
    sampler, batch_size = UniformSampler(), recipe["train"]["batch_size"]
    sampler.setup(Graph.of(dataset.graph(pairs)))
    times: list[float] = []
    for batch in sampler.batches(batch_size, torch.Generator(device)):
        loss = peer.loss(batch, recipe["loss"]["l2_weight"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if device != "cpu" and len(times) in (WARM_UP_STEPS - 1, WARM_UP_STEPS + steps - 1):
            torch.cuda.synchronize(device)
        times.append(time.perf_counter())
        if len(times) == WARM_UP_STEPS + steps:
            break
    step = (times[-1] - times[WARM_UP_STEPS - 1]) / (len(times) - WARM_UP_STEPS)
    return step * math.ceil(sampler.num_rows / batch_size)


def implicit_ranking(run: SavedRun) -> float:
    """Seconds for `implicit` to list all users' top 20 from the run's vectors, with no metrics."""
    from implicit.cpu.als import AlternatingLeastSquares

    vectors, dataset = run.embed(), run.dataset
    users, items = plan(dataset, run.recipe["protocol"]).masked_at_test.numpy()
    shape = dataset.num_users, dataset.num_items
    seen = csr_matrix((np.ones(len(users), np.float32), (users, items)), shape)
    model = AlternatingLeastSquares(vectors["user"].size(1))
    model.user_factors, model.item_factors = vectors["user"].numpy(), vectors["item"].numpy()
    times = []
    for blas_threads in 1, None:  # it advises one; the faster counts
        with threadpool_limits(blas_threads, "blas"):
            start = time.perf_counter()
            model.recommend(np.arange(dataset.num_users), seen, N=20)
            times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    reuse_freed_memory()  # as the product's command does
    name, folder, steps, device = sys.argv[1:]
    saved = load_run(Path(folder))
    print(pyg_epoch(saved, int(steps), device) if name == "pyg" else implicit_ranking(saved))
