"""Every pair of model, loss and sampler; `experiments.grid` runs every triple."""

import itertools

import pytest

from experiments.composing import job, options_of, train, trained_models
from experiments.grid import planted_clusters
from tests.helpers import one_in
from torchrec_gnn import InputError
from torchrec_gnn.cli.schema import build, build_model
from torchrec_gnn.training import Tracker

DATA = planted_clusters()
MODELS, LOSSES, SAMPLERS = trained_models(), options_of("loss"), options_of("sampler")
SQUARE = [
    (model, loss, SAMPLERS[(row + column) % len(SAMPLERS)])
    for (row, model), (column, loss) in itertools.product(enumerate(MODELS), enumerate(LOSSES))
]


def test_the_square_covers_every_pair():
    for first, second in (0, 2), (1, 2):
        pairs = {(cell[first], cell[second]) for cell in SQUARE}
        assert pairs == set(itertools.product((MODELS, LOSSES)[first], SAMPLERS))


@pytest.mark.parametrize(("model", "loss", "sampler"), one_in(14, SQUARE))
def test_a_combination_trains(model, loss, sampler):
    # A curriculum adds negatives, and so raises a summed loss. Hard ones get harder as it learns.
    steady = ["sampler.curriculum=false"] if sampler == "ppr" else []
    steady += ["sampler.num_candidates=2"] if sampler in ("dns", "mixgcf") else []
    config = job(f"model={model}", f"loss={loss}", f"sampler={sampler}", "train.epochs=2", *steady)
    rows = []

    class Rows(Tracker):
        log = staticmethod(rows.append)

    train(config, DATA, tracker=Rows())
    assert rows[1]["train/loss"] < rows[0]["train/loss"]


@pytest.mark.parametrize("model", one_in(4, MODELS))
def test_the_user_user_term_fits_any_model(model):
    config = job(f"model={model}", "loss=ultragcn", "loss.user_weight=1", "train.epochs=1")
    assert train(config, DATA)[2]["epochs"] == 1


def test_in_batch_negatives_need_a_second_row():
    with pytest.raises(InputError, match=r"needs train\.batch_size=2"):
        train(job("sampler=in_batch", "train.batch_size=1"), DATA)


@pytest.mark.parametrize("preset", sorted({*options_of("experiment")} - {"fast"}))
def test_a_preset_builds_as_it_is_and_with_another_model_and_loss(preset):
    config, other = (
        job(f"experiment={preset}"),
        job(f"experiment={preset}", "loss=hinge", "model=mf"),
    )
    assert preset.endswith(config.dataset["name"])
    assert preset.startswith(type(build_model(config.model, DATA)).__name__.lower())
    assert type(build("loss", config.loss)).__name__ in config.loss["_target_"]
    assert build("sampler", config.sampler).epoch == config.sampler["epoch"]
    assert build("loss", other.loss).margin == 1
    assert build_model(other.model, DATA).init == "xavier"


@pytest.mark.parametrize(
    "options", ["model=simplex loss=bce sampler=shared", "model=sage loss=ultragcn"]
)
@pytest.mark.slow
def test_what_a_loss_suggests_lets_awkward_combinations_learn(options):
    assert train(job(*options.split(), "train.epochs=40"), DATA)[2]["test/recall@20"] > 0.6
