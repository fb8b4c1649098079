"""Each model's default recipe still gives the numbers that it gave when they were stored.

After a change that is meant to move them: python -m tests.test_loss_curves
"""

import json
from pathlib import Path

import pytest

from experiments.composing import job, options_of, trained_models
from torchrec_gnn import fit
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.data import demo_dataset

STORED = Path(__file__).parent / "fixtures" / "loss_curves.json"
METRICS = "val/recall@20", "test/recall@20", "test/ndcg@20", "test/recall@50"


def measured(name):
    config, data = job(f"model={name}"), demo_dataset()
    # Over many more steps, NGCF and PinSAGE magnify the rounding in which CPUs differ.
    schedule = config.train.model_dump(exclude_unset=True) | {"epochs": 3, "max_steps": 8}
    result = fit(
        build_model(config.model, data, "cpu"),
        data,
        build("loss", config.loss),
        build("sampler", config.sampler),
        device="cpu",
        train=schedule if name in trained_models() else None,
        eval=config.eval,
    )
    return {
        "losses": [row["train/loss"] for row in result.history if "train/loss" in row],
        "metrics": {key: result.metrics[key] for key in METRICS},
    }


@pytest.mark.parametrize("name", options_of("model"))
def test_a_default_recipe_gives_its_stored_losses_and_metrics(name):
    stored, found = json.loads(STORED.read_text())[name], measured(name)
    assert found["losses"] == pytest.approx(stored["losses"], rel=1e-5)
    # Rounding can swap two nearly equal items, which moves one of the 1,000 users by one hit.
    assert found["metrics"] == pytest.approx(stored["metrics"], abs=1e-3)


if __name__ == "__main__":
    lines = (f'  "{name}": {json.dumps(measured(name))}' for name in options_of("model"))
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
