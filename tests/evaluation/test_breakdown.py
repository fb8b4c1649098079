import numpy as np
import pytest
import torch
from hypothesis import assume, given

from tests.helpers import masks, pattern_of
from torchrec_gnn.evaluation import Breakdown, Evaluator, evaluator


def broken_down(relevant, lists, user_degree, item_degree, ks):
    judge = Evaluator(pattern_of(torch.zeros_like(relevant)), pattern_of(relevant), ks)
    breakdown = Breakdown(judge.relevant, user_degree, item_degree, ks)
    return judge.of_ranker(lambda users, k: lists[users, :k], breakdown), breakdown


def test_a_worked_case():
    relevant = torch.tensor([[1, 1, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]).bool()
    lists = torch.tensor([[0, 2, 1], [0, 1, 2], [0, 1, 2], [0, 1, 2]])
    degrees = torch.tensor([2, 9, 2, 7]), torch.tensor([5, 5, 3, 0])
    _, breakdown = broken_down(relevant, lists, *degrees, ks=[1, 3])
    tables, users = breakdown.tables(), breakdown.per_user()
    assert [row["recall"] for row in tables["by_k"]] == pytest.approx([0.5 / 3, 1.5 / 3, 2 / 3])
    assert tables["by_activity"] == [
        {"min_degree": 2, "max_degree": 2, "users": 2, "recall@1": 0.25, "recall@3": 1},
        {"min_degree": 7, "max_degree": 7, "users": 1, "recall@1": 0, "recall@3": 0},
    ]
    assert tables["by_popularity"] == [
        {"min_degree": 0, "max_degree": 0, "pairs": 1, "recall@1": 0, "recall@3": 0},
        {"min_degree": 5, "max_degree": 5, "pairs": 3, "recall@1": 1 / 3, "recall@3": 1},
    ]
    assert users["user"].tolist() == [0, 2, 3]
    assert users["recall@1"].tolist() == [0.5, 0, 0]
    assert users["mrr@3"].tolist() == [1, 0.5, 0]


@given(relevant=masks(30, 12))
def test_the_parts_add_up_to_the_means(relevant, monkeypatch):
    assume(relevant.any())
    monkeypatch.setattr(evaluator, "MAX_BLOCK_RANKS", 40)
    lists = torch.rand(relevant.shape).argsort()
    degrees = (torch.randint(9, (size,)) for size in relevant.shape)
    means, breakdown = broken_down(relevant, lists, *degrees, ks=[2, 5, 50])
    tables, users = breakdown.tables(), breakdown.per_user()
    for k in 2, 5, 50:
        name, found = f"recall@{k}", relevant.gather(1, lists[:, :k]).sum(1)
        assert users[name] == pytest.approx((found / relevant.sum(1))[relevant.any(1)].numpy())
        assert {"k": k, "recall": pytest.approx(means[name])} in tables["by_k"]
        by_activity = sum(row[name] * row["users"] for row in tables["by_activity"])
        assert by_activity / len(users["user"]) == pytest.approx(means[name])
        by_popularity = sum(row[name] * row["pairs"] for row in tables["by_popularity"])
        assert by_popularity == pytest.approx(int(found.sum()))


def test_a_long_curve_is_thinned():
    relevant, degree = torch.ones(1, 5000).bool(), torch.ones(5000).long()
    _, breakdown = broken_down(relevant, torch.arange(5000)[None], degree[:1], degree, [777, 5000])
    ks, recalls = np.array([list(row.values()) for row in breakdown.tables()["by_k"]]).T
    assert len(ks) <= 102
    assert {1, 777, 5000} <= set(ks)
    assert recalls == pytest.approx(ks / 5000)
