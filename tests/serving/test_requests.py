"""Worked values for each kind of request, from Python and by the command, on a tiny shop."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import torch

from torchrec_gnn import InputError, Recommender, fit
from torchrec_gnn.data import Dataset
from torchrec_gnn.losses import BPR
from torchrec_gnn.models import EASE, MF, ItemKNN
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.training import SavedRun

# Users and items share the ids 1 to 5, so that mixing the two up raises no error.
OWNED = {"1": "123", "2": "1245", "3": "236", "4": "4567", "5": "1378"}
ITEMS = list("12345678")
R = np.array([[item in own for item in ITEMS] for own in OWNED.values()], dtype=float)
Q = np.linalg.inv(R.T @ R + 2 * np.eye(8))
W = np.eye(8) - Q / np.diag(Q)  # EASE's
SCORES = pd.DataFrame(R @ W, index=list(OWNED), columns=ITEMS)
LISTED = {"1": ["4", "6", "8"], "3": ["1", "5", "7"]}
TABLE = "user,item\n1,4\n1,6\n1,8\n3,1\n3,5\n3,7\n"


def shop():
    """The last item of user 4 is held out, and item 8 is only in the test."""
    train = [(user, item) for user, own in OWNED.items() for item in own]
    train = [pair for pair in train if pair not in {("4", "7"), ("5", "8")}]
    data = Dataset.from_ids("shop", [*zip(*train, strict=True)], (["5"], ["8"]), (["4"], ["7"]))
    return replace(data, is_own_log=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    fit(EASE(8, 2.0), shop(), protocol="final", folder=(folder := tmp_path_factory.mktemp("run")))
    return folder


@pytest.fixture
def served(run):
    return Recommender.load(run)


@pytest.fixture
def ask(command, run):
    def rows(line, **files):
        for name, content in files.items():
            Path(name).write_text(content)
        verb, *arguments = line.split()
        done = command(verb, run, *arguments)
        assert done.code == 0, done.err
        rows.err = done.err
        return list(csv.DictReader(io.StringIO(done.out)))

    return rows


def triples(rows):
    rows = [row if isinstance(row, dict) else row._asdict() for row in rows]
    return [
        (row["user"], row["item"], pytest.approx(float(row["score"]), abs=1e-5)) for row in rows
    ]


def ranked(user, items, scores=None):
    scores = SCORES.loc[user] if scores is None else dict(zip(ITEMS, scores, strict=True))
    return [(user, item, scores[item]) for item in sorted(items, key=scores.get, reverse=True)]


def test_pairs_are_scored_in_their_order_even_if_in_the_log(served, ask):
    pairs = [("3", "7"), ("1", "1"), ("1", "4"), ("3", "2"), ("3", "7"), ("2", "8")]
    expected = [SCORES.loc[pair] for pair in pairs]
    users, items = zip(*pairs, strict=True)
    frame = pd.DataFrame({"item_id": map(int, items), "note": "x", "user_id": map(float, users)})
    for given in (users, items), (pairs,), (frame,), (np.array(pairs),):
        assert served.score(*given) == pytest.approx(expected, abs=1e-6)
    assert served.score(1, [1, 4]) == pytest.approx(expected[1:3], abs=1e-6)
    assert served.score({"1": ["1", "4"]}) == pytest.approx(expected[1:3], abs=1e-6)
    assert len(served.score([], [])) == 0
    rows = ask("score p.csv", **{"p.csv": frame.astype({"user_id": int}).to_csv(index=False)})
    assert (list(rows[0]), ask.err) == (["user", "item", "score"], "")
    assert triples(rows) == [(*pair, SCORES.loc[pair]) for pair in pairs]


def test_a_skipped_pair_keeps_its_row(served, ask, command, run):
    files = {"p.csv": "user,item\n=9,4\n1,4\n1,99\n"}
    rows = ask("score p.csv --skip-unknown --unknown-users skip", **files)
    assert [(row["user"], row["score"] != "") for row in rows] == [("'=9", 0), ("1", 1), ("1", 0)]
    assert "Skipped 1 unknown user, '=9'." in ask.err
    assert "Skipped 1 unknown item, '99'." in ask.err
    popular = served.score(["9", "1"], "4", unknown_users="popular")
    assert popular == pytest.approx([2 / 5, SCORES.loc["1", "4"]], abs=1e-6)
    for _ in range(2):
        ask("score p.csv --skip-unknown --unknown-users skip --output s.parquet")
    assert duckdb.read_parquet("s.parquet").fetchall()[0] == ("=9", "4", None)
    assert "holds the pairs" in command("score", run, "p.csv", "--output", "p.csv").err
    assert "holds no scores" in command("score", run, "s.parquet", "--output", "p.csv").err
    assert Path("p.csv").read_text() == files["p.csv"]


def test_candidates_and_exclusions_per_user(served, ask, monkeypatch):
    monkeypatch.setattr("torchrec_gnn.cli.recommend.MAX_BLOCK_ROWS", 16)
    only = ranked("1", "468") + ranked("3", "157")
    rest = ranked("1", "57") + ranked("3", "48")
    assert triples(ask("recommend --all --candidates-file f", f=TABLE)) == only
    assert "3 of 5 users have no candidates" in ask.err
    assert triples(ask("recommend --user 1 3 --exclude-file f")) == rest
    both = ask("recommend --user 3 1 --exclude-file f --exclude 5", f=TABLE.replace(",", "\t"))
    assert triples(both) == ranked("3", "48") + ranked("1", "7")
    for given in LISTED, pd.read_csv(io.StringIO(TABLE)), Path("f"):
        assert triples(served.recommend([1, 2, 3], candidates=given)) == only
        assert triples(served.recommend([1, 3], exclude=given)) == rest
    found = served.recommend([1, 1], 1, candidates={1: [1, 4, 6, 6]}, exclude=only[0][1])
    assert triples(found) == ranked("1", {"4", "6"} - {only[0][1]})[:1] * 2
    assert triples(ask("recommend --user 1 --candidates-file f", f="item\n4\n6\n")) == ranked(
        "1", "46"
    )


def test_unknown_users(served, ask, command, run):
    known = ranked("1", "45678")[:1] + ranked("3", "14578")[:1]
    assert (
        triples(ask("recommend --user-file f -k1 --unknown-users skip", f="1\n98\n3\n99\n"))
        == known
    )
    assert ask.err == "Skipped 2 unknown users, such as '98'.\n"
    popular = [known[0], ("98", "1", 3 / 5), known[1], ("99", "1", 3 / 5)]
    assert triples(ask("recommend --user-file f -k1 --unknown-users popular")) == popular
    found = served.recommend([1, 98, 3, 99], 1, unknown_users="popular")
    assert (triples(found), found.unknown_users) == (popular, ["98", "99"])
    assert "--unknown-users" in command("recommend", run, "--user-file", "f").err
    assert ask("recommend --user 98 --unknown-users skip") == []
    rows = ask("recommend --all --candidates-file f --unknown-users popular", f="user,item\n98,4\n")
    assert triples(rows) == [("98", "4", 2 / 5)]


def test_a_known_user_with_what_they_did_since(served, ask):
    expected = ranked("1", "568", W[[0, 1, 2, 3, 6]].sum(0))
    assert triples(ask("recommend --user 1 --history 4 7 2")) == expected
    found = served.recommend([1, 3], history={"1": [4, 7, 2]})
    assert triples(found) == expected + ranked("3", "14578")
    heavier = ranked("1", "5678", R[0] @ W + 3 * W[1] + 2 * W[3])
    assert triples(served.recommend(1, history={2: 3, 4: 2})) == heavier
    rows = ask("recommend --user 1 --history-file f", f="user,item,weight\n1,2,1\n1,4,2\n1,2,2\n")
    assert triples(rows) == heavier


def test_a_history_with_weights(served, ask):
    expected = ranked("", "234578", 5 * W[0] + 0.5 * W[5])
    assert triples(served.recommend(history={"1": 5, 6: 0.5})) == expected
    assert triples(ask("recommend --history 1 6 --weights 5 0.5")) == expected
    assert triples(ask("recommend --history-file f", f="item,weight\n1,5\n6,0.5\n")) == expected
    named = served.recommend(history={"a": {"1": 5}, "b": "1", "c": []}, k=1)
    best = ranked("", "2345678", W[0])[0]
    assert triples(named) == [("a", best[1], 5 * best[2]), ("b", *best[1:]), ("c", "1", 3 / 5)]


def test_similar_users_and_best_users(served, ask):
    alike = [("1", "3", 2 / 3), ("1", "2", 2 / 12**0.5), ("1", "5", 2 / 12**0.5), ("1", "4", 0)]
    assert triples(ask("recommend --similar-users 1")) == alike
    assert triples(served.similar_users([1, 9], exclude=3, unknown_users="skip")) == alike[1:]
    best = [
        (user, "4", SCORES.loc[user, "4"])
        for user in SCORES["4"][["1", "3", "5"]].nlargest(3).index
    ]
    assert triples(ask("recommend --item 4")) == best
    assert triples(served.best_users([4, 4], 1, exclude=best[0][0])) == best[1:2] * 2


def test_the_parts_add_up_to_the_score(served, ask):
    for row in served.recommend(["1", "4"], explain="all"):
        parts = {own: W[int(own) - 1, int(row.item) - 1] for own in OWNED[row.user]}
        assert row.because == pytest.approx(parts, abs=1e-6)
        assert list(row.because.values()) == sorted(row.because.values(), reverse=True)
    parts = sorted(((W[n, 3], ITEMS[n]) for n in range(3) if W[n, 3] > 0), reverse=True)
    (row,) = ask("recommend --user 1 --candidates 4 --explain")
    assert row["because"] == "; ".join(f"{item} ({part:.4g})" for part, item in parts)
    ask("recommend --user 1 --candidates 4 --explain 1 --output e.parquet")
    assert duckdb.read_parquet("e.parquet").fetchall()[0][-1] == {
        parts[0][1]: pytest.approx(parts[0][0])
    }
    assert len(served.recommend(1)[0]) == 5  # programs unpack it

    model = ItemKNN(8)
    fit(model, shop(), protocol="final")
    knn = Recommender(Learnt.of(SavedRun(model, BPR(), shop(), {"protocol": "final"})))
    found = knn.recommend(knn.users, explain="all")
    assert [sum(own.values()) for own in found.because] == pytest.approx(found.scores, abs=1e-6)


def test_vectors_give_products_and_cosines():
    model = MF(5, 8, 2)
    model.user_embedding.weight.data = torch.tensor([[3.0, 4], [4, 3], [0, 2], [-1, 0], [6, 8]])
    model.item_embedding.weight.data = torch.tensor([[n, 1.0] for n in range(1, 9)])
    served = Recommender(Learnt.of(SavedRun(model, BPR(), shop(), {"protocol": "final"})))
    assert served.score([1, 4, 1], [2, 8, 5]).tolist() == [10, -8, 19]
    assert triples(served.similar_users(1)) == [
        ("1", "5", 1),
        ("1", "2", 0.96),
        ("1", "3", 0.8),
        ("1", "4", -0.6),
    ]
    assert triples(served.best_users(6)) == [("5", "6", 44), ("2", "6", 27), ("1", "6", 22)]
    assert triples(served.best_users(6, candidates=[1, 2, 3])) == [("2", "6", 27), ("1", "6", 22)]
    found = served.recommend([4, 3], candidates={4: [8, 1, 3], 3: [8, 1]})
    assert triples(found) == [
        ("4", "1", -1),
        ("4", "3", -3),
        ("4", "8", -8),
        ("3", "1", 2),
        ("3", "8", 2),
    ]


def test_a_run_that_did_not_learn_from_all_says_so_once(command, tmp_path, caplog):
    fit(EASE(8), shop(), protocol="validation", folder="job")
    line = (
        "This run learnt from 16 of 18 pairs (protocol=validation), and cannot rank 1 of 8 items "
        "on merit. `torchrec-gnn train train.resume=job protocol=final` gives a run that serves "
        "from all.\n"
    )
    Path("p.csv").write_text(TABLE)
    for arguments in "recommend job --all", "score job p.csv", "recommend job --item 1":
        assert command(*arguments.split()).err == line
    assert "has no training pair" in command("recommend", "job", "--item", "8").err
    caplog.clear()
    served = Recommender.load("job")
    served.recommend(1), served.score(1, 1)
    assert caplog.messages == [line.strip()]


def test_an_export_that_ranks_otherwise_carries_its_loss(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "format_3" / "hybrid"
    Recommender.load(stored).export(tmp_path)
    loss, metrics = (
        json.loads(f.read_text()) for f in (tmp_path / "recall_loss.json", stored / "metrics.json")
    )
    key = next(key for key in loss if key.startswith("recall@"))
    alone, whole = metrics[f"vectors/{key}"], metrics[f"test/{key}"]
    assert loss[key] == {"vectors": alone, "recommend": whole, "share_lost": 1 - alone / whole}
    Recommender.load(stored.parent / "sweep" / "0").export(tmp_path / "exact")
    assert not (tmp_path / "exact" / "recall_loss.json").exists()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda r: r.recommend([1, 2], history=[4]), "several users'"),
        (lambda r: r.recommend(history={"1": 5, "a": ["2"]}), "not a mix"),
        (lambda r: r.recommend(history={"1": -5}), "weight of item '1' is -5"),
        (lambda r: r.recommend(history={"1": float("nan")}), "weight of item '1' is nan"),
        (lambda r: r.recommend(history=[1], unknown_users="skip"), "has no use"),
        (lambda r: r.recommend(1, unknown_users="drop"), "should be 'error'"),
        (lambda r: r.recommend(1, candidates={"4": 0.5}), "no weights"),
        (lambda r: r.recommend(1, exclude={"1.0": [4]}), "in exclude: .*no user '1.0'; it has '1'"),
        (lambda r: r.recommend(1, exclude=pd.DataFrame({"a": [1], "b": [4]})), "name them user"),
        (lambda r: r.recommend(1, explain=0), "explain=0"),
        (lambda r: r.similar_items(1, candidates=LISTED), "one list of items"),
        (lambda r: r.similar_users(9, unknown_users="popular"), "use skip"),
        (lambda r: r.score([1, 2], [1, 2, 3]), "2 users and 3 items"),
        (lambda r: r.score(["12", "34"]), "pass users and items"),
        (lambda r: r.score(pd.DataFrame({"user": [1, None], "item": [1, 2]})), "row 2: the user"),
    ],
)
def test_bad_requests_are_named(served, request_, message):
    with pytest.raises(InputError, match=message):
        request_(served)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "is required"),
        ("--item 1 --explain", "--explain does not apply to --item"),
        ("--similar-users 1 --history 2", "--history does not apply to --similar-users"),
        ("--all --unknown-users skip", "no user can be unknown"),
        ("--history 1 2 --weights 3", "one number for each"),
        ("--user 1 --weights 3", "one number for each"),
        ("--user 1 --candidates 4 --candidates-file f", "cannot add to them"),
        ("--user-file f --unknown-users popular", "one user per line"),
    ],
)
def test_options_without_effect_are_refused(command, run, arguments, message):
    Path("f").write_text(TABLE)
    done = command("recommend", run, *arguments.split())
    assert (done.out, message in done.err) == ("", True)


@pytest.mark.parametrize(
    "content",
    [
        "item,title\n4,Foo\n6,Bar\n",
        "product_id,price\n4,9.99\n6,20\n",
        "item,count\n4,5\n6,1\n",
        ",item\n0,4\n1,6\n",
        '"product_id"\n"4"\n"6"\n',
        "Item ID\n4.0 \n6,\n",
        "user, item\n1, 4\n,\n1.0, 6\n3, 5\n",
        "# Exported: today\nuser;item\n1;4\n1;6\n",
        '{"user": 1, "item": 4}\n{"user": 1, "item": 6}\n',
        "1 4\n1 6\n",
    ],
)
def test_exclusions_as_people_save_them(served, tmp_path, content):
    (file := tmp_path / "shown.csv").write_text(content)
    assert sorted(served.recommend("1", exclude=file, skip_unknown=True).items) == ["5", "7", "8"]


@pytest.mark.parametrize(
    ("content", "users"),
    [
        ("user,segment\n1,new\n3,old\n", ["1", "3"]),
        ('"customer_id"\n"1"\n3 \n', ["1", "3"]),
        ("Ann Lee\nBo Chen\n", ["Ann Lee", "Bo Chen"]),
    ],
)
def test_files_of_users_as_people_save_them(command, run, content, users):
    Path("users.csv").write_text(content)
    out = command(
        "recommend", run, "-k", 1, "--user-file", "users.csv", "--unknown-users=popular"
    ).out
    assert [row["user"] for row in csv.DictReader(io.StringIO(out))] == users


def test_what_could_be_misread_is_refused(served):
    for request, message in (
        ({"exclude": pd.DataFrame({"who": [1, 3], "item": [4, 5]})}, "'who' could hold users"),
        ({"history": pd.Series([4, 4, 6], name="item").value_counts()}, "to_dict"),
        ({"exclude": "shown.csv", "skip_unknown": True}, "pathlib.Path"),
    ):
        with pytest.raises(InputError, match=message):
            served.recommend("1", **request)
    assert len(served.recommend("1", history=pd.Series([4, 6], index=[2, 5]))) == 3


def test_scores_replace_earlier_scores_but_not_ratings(command, run):
    Path("pairs.csv").write_text(TABLE)
    Path("ratings.csv").write_text(ratings := "user,item,score\n1,2,4\n3,2,2.5\n")
    outputs = "scores.csv", "scores.csv", "ratings.csv"
    assert [command("score", run, "pairs.csv", "--output", o).code for o in outputs] == [0, 0, 1]
    assert Path("ratings.csv").read_text() == ratings
