"""A preset's run, reduced to what the page needs."""

import json
from pathlib import Path
from typing import Any

from experiments.composing import choices
from experiments.composing import job as compose
from torchrec_gnn.cli.overrides import PATHS
from torchrec_gnn.errors import InputError
from torchrec_gnn.files import read_json
from torchrec_gnn.reporting.jobs import GROUPS, Job, decisive, digest
from torchrec_gnn.reporting.published import published_for_run, split_of

RUNS = Path(__file__).parent / "runs"
METRICS = "recall@20", "ndcg@20"
OWN_RECIPES = None, "fast"  # as presets


def record(job: Job, hardware: str | None = None, into: Path = RUNS) -> Path:
    preset, metrics = job.values.get("experiment"), job.metrics
    if not (job.is_finished and (preset or job.values.get("model") == "hybrid")):
        raise InputError(f"{job.folder} is no finished run of an experiment=PRESET or the hybrid")
    if not (hardware := metrics.get("hardware", hardware)):
        raise InputError(f"{job.folder} does not say what it ran on; add --hardware")
    changes = _changes(job, preset)
    content = {
        "preset": preset,
        "changes": changes,
        "published": published_for_run(job.config, metrics),
        "seed": job.values["seed"],
        "hardware": hardware,
        "seconds": round(
            metrics["epochs"] * metrics["time/epoch_s"]
            or metrics["time/to_best_s"] + metrics["time/eval_s"]
        ),
        **{key: metrics[key] for key in ("protocol", "epochs", "best_epoch", "data/fingerprint")},
        **{name: metrics[f"test/{name}"] for name in METRICS},
        "curve": {
            row["epoch"]: [round(row[f"val/{name}"], 5) for name in METRICS]
            for row in job.history
            if f"val/{METRICS[0]}" in row
        },
    }
    if preset in OWN_RECIPES:
        content |= {
            "split": split_of(metrics),
            "seconds": round(metrics["time/run_s"]),
            "parameters": metrics["model/parameters"],
            "alone": metrics.get("vectors/recall@20"),
        }
    changed = [digest({"changes": changes})[:6]] if changes else []
    path = into / "-".join(
        [preset or "hybrid", *changed, metrics["protocol"], f"{content['seed']}.json"]
    )
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    return path


def recorded(folder: Path = RUNS) -> list[dict[str, Any]]:
    return [read_json(path) for path in sorted(folder.glob("*.json"))]


def _changes(job: Job, preset: str | None) -> list[str]:
    """Taken from the config, since a resumed run's own command line does not show them."""
    usual = choices(given := f"experiment={preset}" if preset else "model=hybrid")
    parts = compose(given).model_dump(mode="json")
    groups = [
        f"{key}={job.values[key]}"
        for key in GROUPS
        if job.values[key] != usual[key] and job.config[key] != parts[key]
    ]
    own = decisive(compose(given, *groups).model_dump(mode="json"), [])
    return groups + [
        f"{key}={'PATH' if key in PATHS else json.dumps(value, separators=(',', ':'))}"
        for key, value in decisive(job.config, []).items()
        if key not in ("seed", "protocol") and value != own.get(key)
    ]
