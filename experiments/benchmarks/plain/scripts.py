"""What a PyG user would write in place of our commands. Each imports only what it uses."""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

USERS_PER_BLOCK = 1024


def parse(folder: Path) -> tuple[list[str], list[str], Tensor, Tensor]:
    """The users, the items, and the distinct train and test pairs. Nothing is checked."""
    from torch_geometric.utils import coalesce

    users: dict[str, int] = {}
    items: dict[str, int] = {}
    splits = []
    for part in "train", "test":
        ends: tuple[list[int], list[int]] = [], []
        for line in (folder / f"{part}.txt").read_text().splitlines():
            user, *own = line.split()
            ends[0].extend([users.setdefault(user, len(users))] * len(own))
            ends[1].extend([items.setdefault(item, len(items)) for item in own])
        splits.append(coalesce(torch.from_numpy(np.array(ends))))
    return list(users), list(items), splits[0], splits[1]


def top_k(users: Tensor, items: Tensor, seen: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`seen` is [2, pairs], sorted by user."""
    starts = torch.arange(0, len(users) + USERS_PER_BLOCK, USERS_PER_BLOCK, device=users.device)
    bounds, lists = torch.searchsorted(seen[0].contiguous(), starts).tolist(), []
    for number, block in enumerate(users.split(USERS_PER_BLOCK)):
        scores, own = block @ items.T, seen[:, bounds[number] : bounds[number + 1]]
        scores[own[0] - number * USERS_PER_BLOCK, own[1]] = -torch.inf
        lists.append(scores.topk(k))
    scores, indices = map(torch.cat, zip(*lists, strict=True))
    return scores, indices


def train(folder: Path, width: str) -> None:
    """Builds the model and its optimiser, tests it untrained, and saves the final vectors."""
    from torch_geometric.metrics import LinkPredMetricCollection, LinkPredNDCG, LinkPredRecall
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.nn.models import LightGCN
    from torch_geometric.utils import coalesce, to_torch_csr_tensor

    users, items, seen, test = parse(folder)
    size = len(users) + len(items)
    edges = torch.stack([seen[0], seen[1] + len(users)])
    weighted = gcn_norm(torch.cat([edges, edges.flip(0)], 1), num_nodes=size, add_self_loops=False)
    model = LightGCN(size, int(width), 3, normalize=False)
    torch.optim.Adam(model.parameters(), fused=True)
    vectors = model.get_embedding(to_torch_csr_tensor(*weighted, size=size)).split(
        [len(users), len(items)]
    )
    metrics = LinkPredMetricCollection([LinkPredRecall(20), LinkPredNDCG(20)])
    metrics.update(top_k(vectors[0], vectors[1], seen, 20)[1], test)
    print(metrics.compute())
    torch.save([users, items, *vectors, coalesce(torch.cat([seen, test], 1))], folder / "plain.pt")


def recommend(folder: Path, user: str | None = None) -> None:
    users, items, user_vectors, item_vectors, seen = torch.load(folder / "plain.pt")
    if user is not None:
        row = users.index(user)
        users, user_vectors, seen = [user], user_vectors[[row]], seen[:, seen[0] == row]
        seen[0] = 0
    scores, indices = (part.tolist() for part in top_k(user_vectors, item_vectors, seen, 10))
    writer = csv.writer(sys.stdout)
    for id_, own, found in zip(users, scores, indices, strict=True):
        writer.writerows((id_, rank + 1, items[found[rank]], own[rank]) for rank in range(10))


def export(folder: Path) -> None:
    import duckdb
    import pandas as pd

    users, items, user_vectors, item_vectors, _ = torch.load(folder / "plain.pt")
    for name, ids, vectors in ("users", users, user_vectors), ("items", items, item_vectors):
        np.save(folder / f"{name}.npy", vectors.numpy())
        frame = pd.DataFrame(vectors.numpy()).assign(id=ids)
        duckdb.from_df(frame).write_parquet(str(folder / f"{name}.parquet"))


if __name__ == "__main__":
    with torch.no_grad():
        globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
