import pytest
import torch
from torch_geometric.data import HeteroData

from torchrec_gnn import InputError
from torchrec_gnn.graph import Graph

PAIRS = torch.tensor([[0, 0, 1, 0], [0, 2, 2, 2]])


def graph_with(user, item, *edge_types):
    data = HeteroData()
    data[user].num_nodes, data[item].num_nodes = 2, 3
    for edge_type in edge_types:
        data[edge_type].edge_index = PAIRS if edge_type[0] == user else PAIRS.flip(0)
    return data


@pytest.mark.parametrize(
    ("user", "item", "edge_types"),
    [
        ("user", "item", [("user", "to", "item")]),
        ("user", "book", [("book", "rated_by", "user"), ("user", "rates", "book")]),
        ("User", "movie", [("movie", "rated_by", "User")]),
        ("board", "pin", [("pin", "rev_has", "board"), ("board", "has", "pin")]),
        (
            "user",
            "item",
            [("user", "follows", "user"), ("item", "in", "genre"), ("user", "to", "item")],
        ),
    ],
)
def test_users_and_items_are_found_by_end_points(user, item, edge_types):
    graph = Graph.of(graph_with(user, item, *edge_types))
    assert graph.user_degree.tolist() == [2, 1]  # the repeated pair counts once
    assert graph.item_degree.tolist() == [1, 0, 2]


def test_an_ambiguous_graph_is_refused_until_the_edge_type_is_named():
    buys = ("user", "buys", "item")
    data = graph_with("user", "item", ("user", "views", "item"), buys)
    with pytest.raises(InputError, match=r"views.*buys"):
        Graph.of(data)
    assert Graph.of(data, buys).user_degree.tolist() == [2, 1]


def test_sides_that_nothing_tells_apart_are_refused_until_named():
    data = graph_with("list", "song", ("song", "in", "list"), ("list", "has", "song"))
    with pytest.raises(InputError, match="whether 'song' or 'list' is the users"):
        Graph.of(data)
    assert Graph.of(data, user_type="list").num_items == Graph.of(data, num_items=3).num_items == 3
