"""Runs a study's sweeps into one folder, and reports on it. Run it again to go on."""

import argparse
import sys
from pathlib import Path

from experiments.studies.catalogue import STUDIES
from torchrec_gnn.cli import train
from torchrec_gnn.cli.overrides import as_text
from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting import Report, write_report
from torchrec_gnn.reporting.jobs import key_of

SEEDS = "seed=0,1,2"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m experiments.studies",
        description=__doc__,
        epilog="\n".join(f"{name}: {study.question}" for name, study in STUDIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("overrides", nargs="*", help=f"as for `train`; the default has {SEEDS}")
    parser.add_argument("--folder", type=Path, help="default: multirun/studies/STUDY")
    options = parser.parse_intermixed_args(arguments)
    if "hydra.sweep.dir" in map(key_of, options.overrides):
        parser.error("use --folder in place of hydra.sweep.dir")
    folder = options.folder or Path("multirun", "studies", options.study)
    failed = False
    for sweep in STUDIES[options.study].sweeps:
        given = [*sweep.split(), SEEDS, *options.overrides, as_text("hydra.sweep.dir", str(folder))]
        try:
            train.main(["-m", *{key_of(override): override for override in given}.values()])
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            failed = True
    try:
        print(*write_report(Report.of(folder)), sep="\n", file=sys.stderr)
    except InputError as error:
        sys.exit(f"Error: {error}")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
