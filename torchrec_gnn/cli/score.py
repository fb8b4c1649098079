"""Writes the score of each pair as CSV: user,item,score, in the order of PAIRS."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchrec_gnn.cli.arguments import add_output, add_unknown, parser_for
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.logs import log_to_terminal
from torchrec_gnn.errors import InputError

MAX_BLOCK_ROWS = 2**16


def main(arguments: list[str]) -> None:
    parser = parser_for("score", __doc__)
    parser.add_argument("pairs", metavar="PAIRS", type=Path, help="a table of users and items")
    add_output(parser)
    add_unknown(parser, "give pairs with unknown items no score")
    options = parser.parse_args(arguments)
    with importing_torch():
        from torchrec_gnn.serving.output import check_replaceable, write_csv, write_file

    with log_to_terminal():
        if options.output is None:
            write_csv(_blocks(options), sys.stdout.buffer)
            return
        if options.output.exists() and options.output.samefile(options.pairs.expanduser()):
            raise InputError(f"{options.output} holds the pairs to score; choose another file")
        check_replaceable(options.output, "scores")
        write_file(_blocks(options), options.output)


def _blocks(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    import numpy as np

    from torchrec_gnn.serving import Recommender
    from torchrec_gnn.serving.request_tables import read_table

    recommender = Recommender.load(options.run, options.trust, options.device)
    pairs = read_table(options.pairs, recommender.dataset)
    unknown_users: Any = options.unknown_users or "error"
    scores = recommender.score(
        pairs, skip_unknown=options.skip_unknown, unknown_users=unknown_users
    )
    assert pairs.users is not None
    users, items = (
        np.array(own.distinct, object)[own.codes.numpy()] for own in (pairs.users, pairs.items)
    )
    for start in range(0, max(1, len(scores)), MAX_BLOCK_ROWS):
        span = slice(start, start + MAX_BLOCK_ROWS)
        yield {"user": users[span].tolist(), "item": items[span].tolist(), "score": scores[span]}
