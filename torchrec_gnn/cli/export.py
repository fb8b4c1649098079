"""Writes a run's vectors and ids as Parquet and .npy files. Their inner products are its scores,
less the hybrid's filter.
"""

import sys

from torchrec_gnn.cli.arguments import parser_for
from torchrec_gnn.cli.imports import importing_torch
from torchrec_gnn.cli.logs import log_to_terminal


def main(arguments: list[str]) -> None:
    parser = parser_for("export", __doc__)
    parser.add_argument("--output", metavar="DIR", required=True)
    options = parser.parse_args(arguments)
    with importing_torch():
        from torchrec_gnn.serving import Recommender

    recommender = Recommender.load(options.run, options.trust, options.device)
    with log_to_terminal():
        recommender.export(options.output)
    users, width = recommender.user_vectors.shape
    sizes = f"{users:,} users and {len(recommender.items):,} items, of width {width}"
    print(f"Wrote {sizes}, to {options.output}", file=sys.stderr)
