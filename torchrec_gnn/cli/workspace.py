"""Saves a ready view of your runs to a W&B project, and prints its address."""

import argparse
import os
import re

from torchrec_gnn.errors import InputError
from torchrec_gnn.reporting.charts import DEFAULT_PROJECT


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="torchrec-gnn workspace", description=__doc__)
    project = os.environ.get("WANDB_PROJECT") or DEFAULT_PROJECT
    parser.add_argument("--project", default=project, help="default: %(default)s")
    parser.add_argument("--entity", help="default: your own")
    parser.add_argument("--group", help="show only this sweep")
    parser.add_argument("--metric", type=_metric, default="recall@20", help="default: %(default)s")
    parser.add_argument("--name", default="torchrec-gnn", help="of the view (default: %(default)s)")
    options = parser.parse_args(arguments)
    try:
        from torchrec_gnn.reporting.workspace import workspace
    except ModuleNotFoundError:
        raise InputError("this needs an extra: pip install '.[workspace]' in a checkout") from None
    import wandb

    try:
        if not wandb.login(prompt=False, verify=False):
            raise InputError("you are not logged in; see `wandb login`")
        entity = options.entity or wandb.Api().default_entity or ""
        view = workspace(entity, options.project, options.name, options.metric, options.group)
        print(view.save().url)
    except Exception as error:  # W&B's come from several libraries, and share no class
        raise InputError(f"the workspace was not saved: {error}") from None


def _metric(text: str) -> str:
    if not re.fullmatch(r"[a-z_]+@\d+", text.lower()):
        raise argparse.ArgumentTypeError(f"{text!r} should be METRIC@K, such as ndcg@10")
    return text.lower()
