"""Small graphs, and dense float64 formulas that share no code with the package."""

import pytest
import torch
from hypothesis import strategies as st
from torch_geometric.data import HeteroData

from torchrec_gnn.data import Dataset
from torchrec_gnn.ops import Pattern

POWERS = {
    "sqrt": (0.5, 0.5),
    "left": (0.5, 0),
    "right": (0, 0.5),
    "l1": (1, 1),
    "l1_left": (1, 0),
    "l1_right": (0, 1),
}


@st.composite
def masks(draw, max_rows=9, max_columns=12):
    """A boolean matrix, from empty to full. Also seeds torch for the rest of the example."""
    shape = draw(st.integers(1, max_rows)), draw(st.integers(1, max_columns))
    torch.manual_seed(draw(st.integers(0, 10_000)))
    return torch.rand(shape) < draw(st.sampled_from([0.3, 0.7, 0.0, 1.0]))


def pattern_of(mask):
    """The mask's entries, shuffled."""
    entries = mask.nonzero()
    row, col = entries[torch.randperm(len(entries))].T
    return Pattern(row, col, tuple(mask.shape))


def hetero(mask, user="user", item="item"):
    data = HeteroData()
    data[user].num_nodes, data[item].num_nodes = mask.shape
    data[user, "rates", item].edge_index = mask.nonzero().T
    data[item, "rev_rates", user].edge_index = mask.nonzero().T.flip(0)
    return data


def normalized(matrix, normalization="sqrt"):
    """A targets × sources matrix, each entry divided by powers of its row and column sums."""
    target, source = POWERS[normalization]
    rows, columns = matrix.sum(1, keepdim=True), matrix.sum(0, keepdim=True)
    return matrix / rows.clamp(min=1e-30) ** target / columns.clamp(min=1e-30) ** source


def joint(mask):
    """The users-then-items adjacency matrix."""
    users, items = mask.shape
    matrix = torch.zeros(users + items, users + items, dtype=torch.float64)
    matrix[:users, users:] = mask
    return matrix + matrix.T


def assert_same_with_gradients(got, expected, inputs, **tolerance):
    torch.testing.assert_close(got.double(), expected.double(), **tolerance)
    probe = torch.randn(got.shape)
    gradients = [
        torch.autograd.grad((output * probe).sum(), inputs, materialize_grads=True)
        for output in (got, expected)
    ]
    torch.testing.assert_close(*gradients, **tolerance)


def clusters(num_users=120, num_items=80, groups=4, seed=0):
    """Each user has 12 items of their own group; 3 of those are the test."""
    generator = torch.Generator().manual_seed(seed)
    train, test = ([], []), ([], [])
    for user in range(num_users):
        picks = torch.randperm(num_items // groups, generator=generator)[:12]
        for position, pick in enumerate(picks.tolist()):
            users, items = test if position < 3 else train
            users.append(f"u{user}")
            items.append(f"i{pick * groups + user % groups}")
    return Dataset.from_ids("clusters", train, test)


def id_pairs(dataset, split):
    pairs = getattr(dataset, split).T.tolist()
    return {(dataset.users.ids[user], dataset.items.ids[item]) for user, item in pairs}


def one_in(step, cases):
    """These cases of a test, with all but each `step`th marked as slow."""
    rows = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [
        pytest.param(*row, marks=[pytest.mark.slow] * bool(n % step)) for n, row in enumerate(rows)
    ]
