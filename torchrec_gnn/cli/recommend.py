"""Writes recommendations as CSV: user,rank,item,score, and title if the run has titles."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchrec_gnn.cli.arguments import add_output, add_unknown, count, parser_for
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.logs import log_to_terminal
from torchrec_gnn.errors import InputError

if TYPE_CHECKING:
    from torchrec_gnn.data import Dataset
    from torchrec_gnn.serving import Recommendations, Recommender
    from torchrec_gnn.serving.pairs import Pairs

MAX_BLOCK_ROWS = 2**20
# The lists that are not of items for a user: the option, the method, and what it chooses among.
OTHER_LISTS = [
    ("similar_to", "similar_items", "item"),
    ("similar_users", "similar_users", "user"),
    ("item", "best_users", "user"),
]
ONLY_FOR_USERS = "history history_file rerank pool approximate explain".split()


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    with importing_torch():
        from torchrec_gnn.serving.output import check_replaceable, write_csv, write_file

    blocks = (block.columns() for block in _blocks(options))
    with log_to_terminal():
        if options.output is None:
            write_csv(blocks, sys.stdout.buffer)
        else:
            check_replaceable(options.output)
            write_file(blocks, options.output)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = parser_for("recommend", __doc__)
    ids: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ID"}
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    asked = parser.add_mutually_exclusive_group()
    asked.add_argument("--user", **ids, help="for these users")
    asked.add_argument("--user-file", **file, help="for the users in this file, one per line")
    asked.add_argument("--all", action="store_true", help="for every user")
    asked.add_argument("--similar-to", **ids, help="the items most like each of these")
    asked.add_argument("--similar-users", **ids, help="the users most like each of these")
    asked.add_argument("--item", **ids, help="the best users for each of these items")
    history = parser.add_mutually_exclusive_group()
    history.add_argument("--history", **ids, help="a new user's items, or what --user did since")
    history.add_argument("--history-file", **file, help="the same, as a table: user, item, weight")
    weights: dict[str, Any] = ids | {"metavar": "W", "type": float}
    parser.add_argument("--weights", **weights, help="one for each item of --history")
    parser.add_argument("-k", type=count, default=10, help="the length of a list (default: 10)")
    add_output(parser)
    for name, purpose in ("candidates", "choose only among"), ("exclude", "never choose"):
        parser.add_argument(f"--{name}", **ids, help=f"{purpose} these")
        parser.add_argument(
            f"--{name}-file", **file, help="the same, one per line, or per user in a table"
        )
    add_unknown(parser, "ignore unknown ids in histories, candidates and exclusions")
    parser.add_argument(
        "--explain",
        nargs="?",
        const=True,
        default=False,
        type=lambda text: text if text == "all" else count(text),
        metavar="N|all",
        help="add the column `because`: the user's N items that count most (default: 3)",
    )
    parser.add_argument("--rerank", metavar="RUN", help="order the best items by this run's model")
    parser.add_argument("--pool", type=count, help="how many items to re-rank (default: 100)")
    parser.add_argument("--approximate", action="store_true", help="search with FAISS")
    options = parser.parse_args(arguments)
    if problem := _conflict(
        {name for name, value in vars(options).items() if value} - _at_default(options)
    ):
        parser.error(problem)
    if options.weights and len(options.weights) != len(options.history or []):
        parser.error("--weights takes one number for each item of --history")
    return options


def _at_default(options: argparse.Namespace) -> set[str]:
    return {"unknown_users"} if options.unknown_users == "error" else set()


def _conflict(given: set[str]) -> str | None:
    def flag(name: str) -> str:
        return f"--{name.replace('_', '-')}"

    others = [name for name, *_ in OTHER_LISTS]
    if not given & set(ways := ["user", "user_file", "all", "history", "history_file", *others]):
        return f"one of {', '.join(map(flag, ways))} is required"
    for name in given.intersection(others):
        refused = ONLY_FOR_USERS + ["unknown_users"] * (name != "similar_users")
        if useless := [option for option in refused if option in given]:
            return f"{flag(useless[0])} does not apply to {flag(name)}"
    may_name_users = {"user", "user_file", "similar_users", "candidates_file", "exclude_file"}
    if "unknown_users" in given and not (
        given & may_name_users or {"all", "history_file"} <= given
    ):
        return "--unknown-users has no use here, as no user can be unknown"
    return None


def _blocks(options: argparse.Namespace) -> Iterator[Recommendations]:
    from torchrec_gnn.serving import Recommender
    from torchrec_gnn.serving.lists import Lists

    load = partial(Recommender.load, trust=options.trust, device=options.device)
    recommender, rerank = load(options.run), load(options.rerank) if options.rerank else None
    recommender.served.ranking.is_reused = False
    for name, method, side in OTHER_LISTS:
        if asked := getattr(options, name):
            common = _choices(options, recommender, side)
            if name == "similar_users" and options.unknown_users:
                common["unknown_users"] = options.unknown_users
            yield getattr(recommender, method)(asked, options.k, **common)
            return
    common = _choices(options, recommender, "item")
    history = _history(options, recommender.dataset)
    lists = Lists(
        recommender.served,
        _users(options, recommender, [history, common["candidates"]]),
        options.k,
        history,
        unknown_users=options.unknown_users or "error",
        rerank=None if rerank is None else rerank.served,
        pool=options.pool,
        approximate=options.approximate,
        explain=options.explain,
        **common,
    )
    size = max(1, MAX_BLOCK_ROWS // min(lists.pool, len(recommender.items)))
    for start in range(0, max(1, len(lists)), size):
        yield lists.answer(slice(start, start + size))


def _users(
    options: argparse.Namespace, recommender: Recommender, lists: list[Pairs | None]
) -> list[str] | None:
    from torchrec_gnn.serving.request_files import read_users

    if options.user_file:
        return read_users(options.user_file, recommender.dataset)
    if not options.all:
        return options.user
    # The files' own users join the run's, so that --unknown-users can serve them.
    tables = [
        own.users for own in lists if own and own.users and options.unknown_users == "popular"
    ]
    named = [user for users in tables for user in users.distinct]
    return list(dict.fromkeys(recommender.users + named)) if named else recommender.users


def _history(options: argparse.Namespace, dataset: Dataset) -> Pairs | None:
    from torchrec_gnn.serving.pairs import as_pairs, checked_weights

    if (given := options.history or options.history_file) is None:
        return None
    pairs = as_pairs("history", given, dataset)
    if not (pairs.items.distinct or options.user or options.user_file or options.all):
        raise InputError(f"{given} lists no ids")
    if options.weights:
        return pairs._replace(weights=checked_weights(options.weights, pairs.items))
    return pairs


def _choices(options: argparse.Namespace, recommender: Recommender, side: str) -> dict[str, Any]:
    """The keywords that every method takes."""
    from torchrec_gnn.serving.pairs import as_pairs

    dataset = recommender.dataset
    found: dict[str, Any] = {"skip_unknown": options.skip_unknown}
    for name in "candidates", "exclude":
        given, file = getattr(options, name), getattr(options, f"{name}_file")
        if file is None:
            found[name] = given and as_pairs(name, given, dataset, side)
            continue
        pairs = found[name] = as_pairs(name, file, dataset, side)._replace(for_all=given or ())
        if name == "candidates" and not pairs.items.distinct:
            raise InputError(f"{file} lists no ids")
        if name == "candidates" and given and pairs.users:
            raise InputError(f"{file} has candidates per user, so --candidates cannot add to them")
    return found
