"""Tests a finished run again, at any K. The run's folder is left as it is."""

import json

from torchrec_gnn.cli.arguments import count, parser_for
from torchrec_gnn.cli.imports import importing_torch


def main(arguments: list[str]) -> None:
    parser = parser_for("evaluate", __doc__)
    parser.add_argument(
        "-k", type=count, nargs="+", action="extend", help="the cut-offs (default: the run's own)"
    )
    parser.add_argument("--all-users", action="store_true", help="even if the run tested a sample")
    parser.add_argument("--json", action="store_true", help="print the keys of metrics.json")
    options = parser.parse_args(arguments)
    with importing_torch():
        from torchrec_gnn.reporting import print_summary
        from torchrec_gnn.training import load_run

    run = load_run(options.run, options.trust)
    metrics = run.evaluate(options.k, options.device, options.all_users)
    if options.json:
        print(json.dumps(metrics, indent=2))
    else:
        print_summary(metrics, type(run.model).__name__.lower())
