"""What a run's tables are called on W&B, for the run that logs them and the workspace alike."""

from typing import Any, NamedTuple

DEFAULT_PROJECT = "torchrec-gnn"


class Chart(NamedTuple):
    key: str
    title: str
    spec: str
    fields: dict[str, str]


_BARS = "wandb/bar/v0", {"label": "degree", "value": "recall"}
CHARTS = {
    "by_k": Chart("recall/by_k", "Test recall by K", "wandb/line/v0", {"x": "k", "y": "recall"}),
    "by_activity": Chart("recall/by_activity", "Test recall by the user's training pairs", *_BARS),
    "by_popularity": Chart(
        "recall/by_popularity", "Test recall by the item's training pairs", *_BARS
    ),
}


def labelled(row: dict[str, Any], metric: str) -> dict[str, Any]:
    """A row of a breakdown, with the `degree` and `recall` that a chart draws."""
    if "min_degree" not in row:
        return row
    low, high = row["min_degree"], row["max_degree"]
    return {"degree": f"{low}" if low == high else f"{low} to {high}", "recall": row[metric], **row}
