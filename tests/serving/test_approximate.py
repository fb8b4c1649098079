import pytest

from tests.helpers import id_pairs
from torchrec_gnn import InputError, Recommender, fit
from torchrec_gnn.data import demo_dataset
from torchrec_gnn.models import CosineGCN, Popularity

DATA = demo_dataset()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    fit(CosineGCN(1000, 600, 16), DATA, train={"epochs": 5}, folder=folder)
    return folder


def test_the_reported_recall_is_the_share_of_the_exact_lists(run, command):
    recommender = Recommender.load(run)
    exact, found = (
        {
            (row.user, row.item): row.score
            for row in recommender.recommend(DATA.users.ids[::2], approximate=flag)
        }
        for flag in (False, True)
    )
    both = found.keys() & exact.keys()
    assert len(found) == len(exact) == 5000
    assert 0.95 <= len(both) / 5000 == pytest.approx(recommender.approximate_recall(10))
    assert [found[pair] for pair in both] == pytest.approx([exact[pair] for pair in both], abs=1e-5)
    assert not found.keys() & id_pairs(DATA, "all_pairs")
    said = command("recommend", run, "--history", DATA.items.ids[0], "--approximate")
    assert f"finds {len(both) / 5000:.1%} of the exact top 10" in said.err
    assert len(said.out.splitlines()) == 11


def test_a_list_is_never_shorter_than_the_exact_one(run):
    recommender, users = Recommender.load(run), DATA.users.ids[:3]
    found = recommender.recommend(users, 999, approximate=True)
    assert found.items == recommender.recommend(users, 999).items


def test_what_it_cannot_search_is_refused(run, tmp_path):
    with pytest.raises(InputError, match="candidates or exclude"):
        Recommender.load(run).recommend("ada_00", exclude=DATA.items.ids[0], approximate=True)
    fit(Popularity(600), DATA, folder=tmp_path)
    with pytest.raises(InputError, match="inner product"):
        Recommender.load(tmp_path).recommend("ada_00", approximate=True)
