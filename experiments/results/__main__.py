"""Records finished runs of presets in experiments/results/runs, and rewrites docs/results.md."""

import argparse
import sys
from pathlib import Path

from experiments.results.page import PAGE, render
from experiments.results.records import record
from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting.jobs import find_jobs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.results", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="RUN", help="a run, or a sweep")
    parser.add_argument("--hardware", help="for runs from before metrics.json named it")
    options = parser.parse_args()
    try:
        for folder in options.folders:
            if not (jobs := list(find_jobs(folder))):
                raise InputError(f"there are no runs in or below {folder}")
            for job in jobs:
                print(f"Wrote {record(job, options.hardware)}")
    except InputError as error:
        sys.exit(f"Error: {error}")
    PAGE.write_text(render(), "utf-8")
    print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main()
