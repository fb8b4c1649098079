from math import log2

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch_geometric import metrics as pyg

from tests.helpers import masks, pattern_of
from tests.nn.formulas import unit
from torchrec_gnn.errors import DivergedError
from torchrec_gnn.evaluation import Evaluator, evaluator
from torchrec_gnn.scores import Cosine, Dot, Score

PYG_METRICS = {
    "recall": pyg.LinkPredRecall,
    "ndcg": pyg.LinkPredNDCG,
    "precision": pyg.LinkPredPrecision,
    "hit_rate": pyg.LinkPredHitRatio,
    "mrr": pyg.LinkPredMRR,
    "map": pyg.LinkPredMAP,
}


class Slow(Score):
    def forward(self, users, items):
        return (users * items).sum(-1)


def evaluate(lists, relevant, ks, num_items=40):
    mask = torch.zeros(len(lists), num_items, dtype=torch.bool)
    for user, items in enumerate(relevant):
        mask[user, items] = True
    judge = Evaluator(pattern_of(torch.zeros_like(mask)), pattern_of(mask), ks)
    return judge.of_ranker(lambda users, k: torch.tensor(lists)[users, :k])


def test_hand_worked_values():
    # Hits at ranks 2 and 4 of three relevant items; one at rank 1 of one; a user with none.
    got = evaluate([[9, 0, 8, 1], [5, 9, 8, 7], [20, 21, 22, 23]], [[0, 1, 2], [5], []], [4])
    ndcg = (1 / log2(3) + 1 / log2(5)) / (1 + 1 / log2(3) + 1 / log2(4))
    assert got == pytest.approx(
        {
            "recall@4": (2 / 3 + 1) / 2,
            "ndcg@4": (ndcg + 1) / 2,
            "precision@4": (2 / 4 + 1 / 4) / 2,
            "hit_rate@4": 1,
            "mrr@4": (1 / 2 + 1) / 2,
            "map@4": ((1 / 2 + 2 / 4) / 3 + 1) / 2,
            "coverage@4": 6 / 40,
        }
    )


def test_denominators():
    assert evaluate([[0, 8, 9]], [[0, 1, 2]], [3])["ndcg@3"] == pytest.approx(0.4693, abs=1e-4)
    assert evaluate([[0, 3, 2]], [[0, 4]], [3])["map@3"] == 0.5
    many = evaluate([list(range(20))], [list(range(30))], [20])
    assert (many["recall@20"], many["ndcg@20"], many["map@20"]) == pytest.approx((2 / 3, 1, 1))


def test_padding_is_neither_a_hit_nor_coverage():
    got = evaluate([[0, -1], [1, -1]], [[2], [0]], [2, 1000], num_items=3)
    assert got["recall@2"] == got["recall@1000"] == 0
    assert got["coverage@2"] == got["coverage@1000"] == 2 / 3


@pytest.mark.usefixtures("either_backend")
@given(
    masks(max_rows=20, max_columns=40),
    st.sampled_from([1, 100, 10**6]),
    st.sampled_from(["dot", "cosine", "slow"]),
)
def test_metrics_equal_pygs_at_any_block_size(monkeypatch, relevant, block, kind):
    monkeypatch.setattr(evaluator, "MAX_BLOCK_RANKS", block)
    relevant = torch.cat([relevant, torch.zeros(len(relevant), 10, dtype=torch.bool)], dim=1)
    seen = (torch.rand(relevant.shape) < 0.3) & ~relevant
    seen[:, -10:] = False  # so that PyG's lists never need padding
    assume(relevant.any())
    users, items = (torch.randn(size, 8) for size in relevant.shape)
    bias, score = torch.randn(len(items)), {"dot": Dot, "cosine": Cosine, "slow": Slow}[kind]()
    judge = Evaluator(pattern_of(seen), pattern_of(relevant), [10, 1, 3])
    got = judge.of_vectors({"user": users, "item": items, "item_bias": bias}, score)

    if kind == "cosine":
        users, items = unit(users), unit(items)
    scores = users.double() @ items.double().T + bias
    for k in 1, 3, 10:
        lists = scores.masked_fill(seen, -torch.inf).topk(k).indices
        for name, metric_class in PYG_METRICS.items():
            metric = metric_class(k)
            metric.update(lists, relevant.nonzero().T)
            assert got[f"{name}@{k}"] == pytest.approx(metric.compute().item(), abs=1e-6)
        coverage, tested = pyg.LinkPredCoverage(k, len(items)), relevant.any(1)
        coverage.update(lists[tested], relevant[tested].nonzero().T)
        assert got[f"coverage@{k}"] == pytest.approx(coverage.compute().item())


@given(masks(max_columns=40))
def test_popularity_is_ranking_by_degree(seen):
    relevant = (torch.rand(seen.shape) < 0.5) & ~seen
    assume(relevant.any())
    judge, degree = Evaluator(pattern_of(seen), pattern_of(relevant), [1, 4]), seen.sum(0)
    expected = judge.of_vectors(
        {"user": torch.ones(len(seen), 1), "item": degree.float().unsqueeze(1)}, Dot()
    )
    assert judge.of_popularity(degree) == expected


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e30])
def test_scores_that_are_not_finite_are_refused(value):
    judge = Evaluator(pattern_of(torch.eye(2) < 0), pattern_of(torch.eye(2) > 0), [1])
    with pytest.raises(DivergedError):
        judge.of_vectors(dict.fromkeys(("user", "item"), torch.full((2, 2), value)), Dot())
