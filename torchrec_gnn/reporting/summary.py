"""One run's test metrics beside the popularity baseline."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

PROTOCOL_NOTES = {
    "validation": "epoch {best_epoch}, chosen on a hold-out of train",
    "refit": "trained again on train and hold-out for the chosen {best_epoch} epochs",
    "final": "epoch {best_epoch}, chosen on a hold-out; the saved model then learnt all pairs",
    "paper": "epoch {best_epoch}, chosen on the test split itself, so optimistic",
}


def print_summary(metrics: dict[str, Any], model_name: str) -> None:
    keys = [key.removeprefix("test/").split("@") for key in metrics if key.startswith("test/")]
    names, ks = (list(dict.fromkeys(column)) for column in zip(*keys, strict=True))
    table = Table("K", "", box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for name in names:
        table.add_column(name, justify="right")
    for k in ks:
        for label, prefix, style in (model_name, "test", "bold"), ("popularity", "popularity", ""):
            values = [f"{metrics[f'{prefix}/{name}@{k}']:.4f}" for name in names]
            table.add_row(k if prefix == "test" else "", Text(label), *values, style=style)
    protocol, epoch = metrics["protocol"], metrics.get("best_epoch", "(not recorded)")
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(f"\nTest metrics on {metrics['data/name']}")
    note = PROTOCOL_NOTES[protocol].format(best_epoch=epoch) if epoch else "no epoch was trained"
    console.print(f"protocol={protocol}: {note}")
    if testable := metrics.get("data/users_testable"):
        console.print(f"Estimated from {metrics['data/users_tested']:,} of {testable:,} users")
    console.print(table)
    if related := [key for key in metrics if key.startswith("item_to_item/")]:
        shown = (f"{key.partition('/')[2]} {metrics[key]:.4f}" for key in related)
        console.print(f"Item to item: {', '.join(shown)}")
