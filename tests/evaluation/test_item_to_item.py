import pytest
import torch

from tests.helpers import pattern_of
from torchrec_gnn.evaluation import item_to_item_metrics, query_pairs
from torchrec_gnn.scores import Dot


def test_hand_worked_ranks():
    # From item 0 the order is 1, then 2 and 3 tied, then 4. The query itself does not count.
    vectors = torch.tensor([[9.0], [5.0], [3.0], [3.0], [1.0]])
    pairs = torch.tensor([[0, 0, 0], [1, 2, 4]])
    expected = {"hit_rate@1": 1 / 3, "hit_rate@3": 2 / 3, "mrr": (1 + 1 / 3 + 1 / 4) / 3}
    assert item_to_item_metrics(vectors, pairs, Dot(), [1, 3]) == pytest.approx(expected)
    scaled = item_to_item_metrics(vectors, pairs, Dot(), [1], mrr_scale=3)
    assert scaled["mrr"] == pytest.approx((1 + 1 + 1 / 2) / 3)


def test_a_query_is_a_training_item_of_the_same_user():
    trained = pattern_of(torch.tensor([[0, 1, 0], [0, 0, 0], [0, 0, 1]]).bool())
    assert query_pairs(trained, torch.tensor([[0, 1, 2], [0, 0, 1]])).tolist() == [[1, 2], [0, 1]]
