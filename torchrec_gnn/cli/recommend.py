"""Writes recommendations as CSV: user,rank,item,score, and title if the run has titles."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchrec_gnn.cli.arguments import count, parser_for
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.logs import log_to_terminal
from torchrec_gnn.errors import InputError

if TYPE_CHECKING:
    from torchrec_gnn.serving import Recommendations

MAX_BLOCK_ROWS = 2**20


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    with importing_torch():
        from torchrec_gnn.serving.output import check_replaceable, write_csv, write_file

    with log_to_terminal():
        if options.output is None:
            write_csv(_blocks(options), sys.stdout.buffer)
        else:
            check_replaceable(options.output)
            write_file(_blocks(options), options.output)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = parser_for("recommend", __doc__)
    ids: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ID"}
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("--user", **ids, help="for these users")
    asked.add_argument("--user-file", **file, help="for the users in this file, one per line")
    asked.add_argument("--history", **ids, help="for a new user who has these items")
    asked.add_argument("--similar-to", **ids, help="the items most like each of these")
    asked.add_argument("--all", action="store_true", help="for every user")
    parser.add_argument("-k", type=count, default=10, help="the length of a list (default: 10)")
    parser.add_argument("--output", **file, help="CSV, or Parquet if it ends in .parquet")
    for name, purpose in ("candidates", "choose only among"), ("exclude", "never choose"):
        parser.add_argument(f"--{name}", **ids, help=f"{purpose} these items")
        parser.add_argument(f"--{name}-file", **file, help="the same, one per line")
    parser.add_argument("--skip-unknown", action="store_true", help="ignore unknown items in lists")
    parser.add_argument("--rerank", metavar="RUN", help="order the best items by this run's model")
    parser.add_argument("--pool", type=count, help="how many items to re-rank (default: 100)")
    parser.add_argument("--approximate", action="store_true", help="search with FAISS")
    options = parser.parse_args(arguments)
    if options.similar_to and (options.rerank or options.pool or options.approximate):
        parser.error("--rerank, --pool and --approximate do not apply to --similar-to")
    return options


def _blocks(options: argparse.Namespace) -> Iterator[Recommendations]:
    from torchrec_gnn.serving import Recommender

    load = partial(Recommender.load, trust=options.trust, device=options.device)
    recommender, rerank = load(options.run), load(options.rerank) if options.rerank else None
    recommender.ranking.is_reused = False
    users, candidates, exclude = (_ids(options, name) for name in ("user", "candidates", "exclude"))
    common = {"candidates": candidates, "exclude": exclude, "skip_unknown": options.skip_unknown}
    if options.similar_to:
        yield recommender.similar_items(options.similar_to, options.k, **common)
        return
    common |= {"k": options.k, "rerank": rerank, "pool": options.pool}
    common |= {"approximate": options.approximate}
    if options.history:
        yield recommender.recommend(history=options.history, **common)
        return
    users = recommender.users if users is None else users
    size = max(1, MAX_BLOCK_ROWS // min(options.pool or options.k, len(recommender.items)))
    if len(users) > size:  # an unknown user should be refused before anything is written
        recommender.recommend(users, candidates=[], rerank=rerank)
    for start in range(0, len(users), size):
        yield recommender.recommend(users[start : start + size], **common)


def _ids(options: argparse.Namespace, name: str) -> list[str] | None:
    from torchrec_gnn.data.text import decode

    given, file = getattr(options, name), getattr(options, f"{name}_file")
    if file is None:
        return given
    listed = [line for line in decode(file.read_bytes(), file)[0].splitlines() if line.strip()]
    if not listed and name != "exclude":
        raise InputError(f"{file} lists no ids")
    return [*(given or []), *listed]
