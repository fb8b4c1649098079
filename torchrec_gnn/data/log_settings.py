"""The options for reading and preparing a log."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from torchrec_gnn.data.splits import Split, Ties
from torchrec_gnn.data.tables.columns import Column
from torchrec_gnn.data.tables.values import Decimal
from torchrec_gnn.options import Count, Fraction, Real, Seed, Settings

TEST, HOLDOUT = 0.2, 0.1
ITEM_TABLE_OPTIONS = "item_sheet", "item_id", "title", "features"
SPLIT_OPTIONS = "split", "ties", "test", "time", "day_first", "time_format"


class LogSettings(Settings):
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    """Read only for `min_rating`."""
    time: Column | None = None
    """Not read for a random split."""
    weight: Column | None = None
    """Added up over a pair's rows. A pair that comes to zero or less is dropped."""
    wide: bool = False
    """The table has a row for each user and a column for each item."""

    separator: Annotated[str, Field(pattern=r'^[^\r\n"]{1,4}$')] | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    trim: bool | None = None
    """Drop the spaces around ids. By default, only if all have some or all are whole numbers."""
    missing: list[str] | None = None
    """The spellings of "no id". By default NULL and \\N, and any that is in doubt is refused."""
    float_ids: bool | None = None
    """Read the id 7.0 as 7. By default, only in a column of whole numbers that has no 7."""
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
    test_path: Any = None
    """The test pairs, as a table like the log, which then holds the training pairs."""
    valid_path: Any = None

    item_table: Any = None
    """A second table, with a row for each item."""
    item_sheet: str | None = None
    item_id: Column | None = None
    title: Column | None = None
    """Of `item_table`, or without one of the log."""
    features: list[Column] = Field(default=[])

    cache: bool = True

    @field_validator("features", mode="before")
    @classmethod
    def _one_or_many(cls, features: Any) -> Any:
        return [features] if isinstance(features, int | str) else features

    @field_validator("missing", mode="before")
    @classmethod
    def _as_spelt(cls, missing: Any) -> Any:
        """Without quotes, Hydra has made None of NULL, and a float of nan."""
        if missing is None:
            return None
        words = [missing] if isinstance(missing, str | int | float) else missing
        lost = {"None": ["NULL", "null"], "nan": ["nan", "NaN"]}
        spellings = ([w] if isinstance(w, str) else lost.get(str(w), [str(w)]) for w in words)
        return [word for some in spellings for word in some]

    @field_validator("test_path", "valid_path", "item_table")
    @classmethod
    def _path_of_digits(cls, table: Any) -> Any:
        return str(table) if type(table) is int else table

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
        for name in ("ties", "day_first", "time_format") * (self.split == "random"):
            if getattr(self, name) not in (None, "chance"):
                raise ValueError(f"{name} has no use with split=random")
        if self.count_repeats and self.weight is not None:
            raise ValueError("count_repeats cannot be combined with weight")
        for name in ITEM_TABLE_OPTIONS:
            if (
                name != "title"
                and self.item_table is None
                and getattr(self, name) not in (None, [])
            ):
                raise ValueError(f"{name} is about dataset.item_table, which is not set")
        if self.wide and (self.item is not None or self.header is False):
            raise ValueError(
                "wide=true takes the items from the header, so leave out item and header"
            )
        if self.valid_path is not None and self.test_path is None:
            raise ValueError("valid_path needs dataset.test_path")
        for name in SPLIT_OPTIONS + ("holdout",) * (self.valid_path is not None):
            if (
                self.test_path is not None
                and getattr(self, name) != LogSettings.model_fields[name].default
            ):
                raise ValueError(f"{name} has no use, as the split is given in tables")
        return self
