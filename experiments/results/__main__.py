"""Records finished runs of presets in experiments/results/runs, and rewrites docs/results.md."""

import argparse
import sys
from pathlib import Path

from hydra.errors import HydraException

from experiments.results.page import PAGE, render
from experiments.results.records import record
from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting.jobs import find_jobs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.results", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="RUN", help="a run, or a sweep")
    parser.add_argument("--hardware", help="for runs from before metrics.json named it")
    options = parser.parse_args()
    problems = []
    for folder in options.folders:
        jobs = list(find_jobs(folder))
        problems += [] if jobs else [f"there are no runs in or below {folder}"]
        for job in jobs:
            try:
                print(f"Wrote {record(job, options.hardware)}")
            except (InputError, HydraException) as error:
                problems.append(str(error))
    PAGE.write_text(render(), "utf-8")
    print(f"Wrote {PAGE}")
    sys.exit("\n".join(f"Error: {problem}" for problem in problems) or 0)


if __name__ == "__main__":
    main()
