"""The options for reading and preparing a log."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from torchrec_gnn.data.splits import Split, Ties
from torchrec_gnn.data.tables.columns import Column
from torchrec_gnn.data.tables.values import Decimal
from torchrec_gnn.options import Count, Fraction, Real, Seed, Settings

TEST, HOLDOUT = 0.2, 0.1
ITEM_TABLE_OPTIONS = "item_sheet", "item_id", "title", "features"


class LogSettings(Settings):
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    """Read only for `min_rating`."""
    time: Column | None = None
    """Not read for a random split."""
    weight: Column | None = None
    """Positive numbers, added up over a pair's rows."""

    separator: Annotated[str, Field(pattern=r'^[^\r\n"]{1,4}$')] | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    trim: bool | None = None
    """Drop the spaces around ids. By default, only if all have some or all are whole numbers."""
    decimal: Decimal | None = None
    day_first: bool | None = None
    time_format: str | None = None

    min_rating: Real | None = None
    count_repeats: bool = False
    """Weigh each pair by its number of rows."""
    log_weights: bool = True
    """Use ln(1 + weight), since counts of plays or clicks span orders of magnitude."""
    min_per_user: Count = 1
    min_per_item: Count = 1

    split: Split = "auto"
    """With "auto", it is "time" if the log's times leave enough to test on, or else "random"."""
    ties: Ties = "chance"
    """With "order", rows with equal times count as following each other in the file's order."""
    test: Fraction = TEST
    holdout: Fraction = HOLDOUT
    """A share of what `test` leaves."""
    seed: Seed = 0

    item_table: Any = None
    """A second table, with a row for each item."""
    item_sheet: str | None = None
    item_id: Column | None = None
    title: Column | None = None
    features: list[Column] = Field(default=[])

    cache: bool = True

    @field_validator("features", mode="before")
    @classmethod
    def _one_or_many(cls, features: Any) -> Any:
        return [features] if isinstance(features, int | str) else features

    @field_validator("separator")
    @classmethod
    def _tab_by_name(cls, separator: str | None) -> str | None:
        return "\t" if separator in ("tab", "\\t") else separator

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.split == "last" and (self.test, self.holdout) != (TEST, HOLDOUT):
            raise ValueError(
                "split=last holds out one pair per user, so test and holdout have no use"
            )
        if self.ties == "order" and self.split == "random":
            raise ValueError("ties=order has no use with split=random")
        if self.count_repeats and self.weight is not None:
            raise ValueError("count_repeats cannot be combined with weight")
        for name in ITEM_TABLE_OPTIONS:
            if self.item_table is None and getattr(self, name) not in (None, []):
                raise ValueError(f"{name} is about dataset.item_table, which is not set")
        return self
