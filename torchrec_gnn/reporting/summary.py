"""One run's test metrics beside the popularity baselines."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

BASELINES = {"popularity": "popularity", "recent_popularity": "recent popularity"}
PROTOCOL_NOTES = {
    "validation": "epoch {best_epoch}, chosen on a hold-out of train",
    "refit": "trained again on train and hold-out for the chosen {best_epoch} epochs",
    "final": "epoch {best_epoch}, chosen on a hold-out",
    "paper": "epoch {best_epoch}, chosen on the test split itself, so optimistic",
}


def print_summary(metrics: dict[str, Any], model_name: str) -> None:
    keys = [key.removeprefix("test/").split("@") for key in metrics if key.startswith("test/")]
    names, ks = (list(dict.fromkeys(column)) for column in zip(*keys, strict=True))
    table = Table("K", "", box=box.SIMPLE_HEAD, padding=0)  # so it fits in 80 columns
    for name in names:
        table.add_column(name, justify="right")
    for k in ks:
        for prefix, label in ({"test": model_name} | BASELINES).items():
            if f"{prefix}/recall@{k}" in metrics:
                values = [f"{metrics[f'{prefix}/{name}@{k}']:.4f}" for name in names]
                first, style = (k, "bold") if prefix == "test" else ("", "")
                table.add_row(first, Text(label), *values, style=style)
    protocol, epoch = metrics["protocol"], metrics.get("best_epoch", "(not recorded)")
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(f"\nTest metrics on {metrics['data/name']}")
    note = PROTOCOL_NOTES[protocol].format(best_epoch=epoch) if epoch else "no epoch was trained"
    note += "; the saved model then learnt all pairs" * (protocol == "final")
    console.print(f"protocol={protocol}: {note}")
    console.print(_who_is_counted(metrics))
    console.print(table)
    if related := [key for key in metrics if key.startswith("item_to_item/")]:
        shown = (f"{key.partition('/')[2]} {metrics[key]:.4f}" for key in related)
        console.print(f"Item to item: {', '.join(shown)}")


def _who_is_counted(metrics: dict[str, Any]) -> str:
    tested, pairs = metrics["data/users_tested"], metrics["data/test"]
    users = f"Tested on {tested:,} users"
    if testable := metrics.get("data/users_testable"):
        users = f"Estimated from {tested:,} of {testable:,} users"
    return (
        f"{users}; {metrics['data/users_new']:,} new users are left out; "
        f"{metrics['data/test_new_items']:,} of {pairs:,} test pairs have a new item"
    )
