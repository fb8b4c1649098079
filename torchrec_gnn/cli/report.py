"""Ranks the runs in or below a folder, and writes the leaderboard and a page of plots there."""

import argparse
import sys
from pathlib import Path


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="torchrec-gnn report", description=__doc__)
    parser.add_argument("folder", metavar="SWEEP_DIR", help="a sweep, or any folder of runs")
    parser.add_argument(
        "--metric", help="to rank by, such as ndcg@10 (default: the runs' eval.monitor)"
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="where the files go (default: SWEEP_DIR)"
    )
    options = parser.parse_args(arguments)
    from torchrec_gnn.reporting import Report, print_report, write_report

    report = Report.of(options.folder, options.metric)
    print_report(report)
    for path in write_report(report, options.output):
        print(f"Wrote {path}", file=sys.stderr)
