import subprocess
import sys
from pathlib import Path

import pytest
import torch

from experiments.benchmarks.negatives import gathered_loss
from tests.helpers import assert_same_with_gradients, hetero
from torchrec_gnn.batch import Batch
from torchrec_gnn.graph import Graph
from torchrec_gnn.losses import CCL, UltraGCNLoss
from torchrec_gnn.models import MF


def test_the_benchmark_prints_a_ratio_for_each_measure():
    command = sys.executable, "-m", "experiments.benchmarks", "demo", "--rounds=1", "--peer-steps=2"
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    rows = [line.split(" | ") for line in output.splitlines() if line.startswith("| demo")]
    assert [row[3] for row in rows] == ["tuned PyG", "tuned PyG", "`implicit`"]
    assert all(float(row[2]) > 0 and float(row[4]) > 0 and "×" in row[5] for row in rows)


@pytest.mark.parametrize("loss", [CCL(margin=0.1, dropout=0), UltraGCNLoss(item_weight=0.5)])
def test_the_gather_baseline_does_the_same_work(loss):
    data, model = hetero(torch.rand(6, 9) < 0.4), MF(6, 9, init=0.5)
    batch = Batch(torch.arange(6), torch.randint(9, (6, 5)))
    loss.setup(Graph.of(data))
    ours = sum(loss(model(data, loss.extend(batch))).values())
    assert_same_with_gradients(
        gathered_loss(model, loss, batch), ours, model.tables, atol=1e-4, rtol=1e-4
    )
