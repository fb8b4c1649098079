import torch

from torchrec_gnn.ops import Edges, Pattern


def test_a_matrix_can_be_asked_for_while_another_thread_builds_it(monkeypatch):
    edges = Edges(Pattern(torch.tensor([0, 0]), torch.tensor([0, 1]), (1, 2)))
    found = []

    def interrupted(*recipe):
        monkeypatch.undo()
        found.append(edges.normalized(1, 0, torch.float32))
        return edges._normalize(*recipe)

    monkeypatch.setattr(edges, "_normalize", interrupted)
    found.append(edges.normalized(1, 0, torch.float32))
    assert [matrix.weight.tolist() for matrix in found] == [[0.5, 0.5]] * 2
