"""Which column is which."""

import re
from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.errors import InputError

Column = Annotated[int, Field(ge=0, strict=True)] | str
"""A name in any letter case, or a position from 0."""

_USERS = "user|customer|member|visitor|reviewer|client|account|shopper|buyer|reader|listener|viewer"
_ITEMS = (
    "item|product|movie|film|book|article|artist|track|song|album|video|game|anime|recipe|"
    "business|venue|content"
)
_NO_USER = f"{_ITEMS}|categor|brand|event|order|transaction|store|shop|row|log"
_ID = "(id|no|number|key|code|s)?"
# For each role, the usual names, and then those that count only if none before them is there.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "user": (f"({_USERS}){_ID}|uid", f"({_USERS})(name|ids)|person{_ID}", "session(id)?"),
    "item": (
        f"({_ITEMS}){_ID}|iid|aid|isbn(10|13)?|asin|sku|stockcode",
        f"({_ITEMS})(name|title|ids)|parentasin",
    ),
    "rating": (f"({_ITEMS}|user)?ratings?", "stars|score|overall"),
    "time": (
        "(event|unix|unixreview|order|purchase|invoice|review)?(date|time|timestamp|datetime)|ts",
        "createdat",
    ),
    "label": (
        "(is|has|was|did)?(click(s|ed)?|clk|read|liked?|purchased?|bought|buy|convert(ed)?|conversion|ordered|"
        "watched|played|viewed|booked|chosen|selected|accepted|recommended|relevant|positive)|"
        "label|target|y|interact(ed|ion)|relevance|feedback|response|reward|outcome|vote|thumbs(up)?",
    ),
    "quantity": ("(order|item|product|net)?(quantity|qty|units|amount|count)(ordered|sold)?",),
    "title": (f"({_ITEMS})?title", f"({_ITEMS})?name"),
}
USUAL_NAMES["item_id"] = (f"id|{USUAL_NAMES['item'][0]}", USUAL_NAMES["item"][1])

MAX_LISTED = 30
IF_WIDE = ". If this is a users × items table, with a column for each item, set dataset.wide=true"


def simplified(name: str) -> str:
    """Without case, punctuation, or the type that RecBole appends."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def usual(names: list[str], role: str) -> list[int]:
    """The positions of the surest names for this role."""
    names = list(map(simplified, names))
    for pattern in USUAL_NAMES[role]:
        found = [n for n, name in enumerate(names) if re.fullmatch(pattern, name)]
        # Beside `movie_id`, a column `movie` is the title.
        if found := [n for n in found if f"{names[n]}id" not in names]:
            return found
    return []


def count_names(cells: list[str], asked_for: Collection[str], numbered: bool = True) -> int:
    """How many of the cells were asked for or are usual names, if `numbered` also as `item1`."""
    asked = set(map(simplified, asked_for))
    plain = [cell.rstrip("0123456789") for cell in cells] if numbered else cells
    known = {n for role in ("user", "item_id", "title") for n in usual(plain, role)}
    return len(known | {n for n, cell in enumerate(cells) if simplified(cell) in asked})


def candidates(table: Table, role: str) -> list[int]:
    """The columns that the role could mean, by their names."""
    found = usual(table.columns, role) if table.has_header else []
    if len(found) > 1:
        lists = table.lists()
        return [n for n in found if n not in lists] or found
    names = list(map(simplified, table.columns))
    for own in [names[n] for n in found]:
        if role.startswith("item"):  # a variant, beside its product
            return found + [n for n, name in enumerate(names) if name == f"parent{own}"]
        if own.startswith("session"):  # a visit, beside an id that may be its visitor's
            known = found + usual(names, "item")
            others = [n for n, name in enumerate(names) if re.fullmatch(".+id", name)]
            return found + [
                n for n in others if n not in known and not re.match(_NO_USER, names[n])
            ]
    return found


def matches(table: Table, role: str, given: Column | None) -> list[int]:
    """As `find`, but with all that fit, and without refusing."""
    if given is None:
        return candidates(table, role)
    wanted = given if isinstance(given, int) else simplified(given)
    return [n for n, name in enumerate(table.columns) if wanted in (n, simplified(name))]


def find(table: Table, role: str, given: Column | None) -> int | None:
    """The column that the option `role` names or, failing that, the one with a usual name."""
    if given is not None:
        return named(table, role, given)
    if len(found := candidates(table, role)) > 1:
        both = " or ".join(map(table.label, found))
        raise unclear(table, f"the {role} could be {both}", role)
    return found[0] if found else None


def require(table: Table, role: str, given: Column | None) -> int:
    if (position := find(table, role, given)) is None:
        raise unclear(table, f"no column has a usual name for the {role}", role)
    return position


def named(table: Table, option: str, given: Column) -> int:
    if isinstance(given, int):
        found = [given] if given < len(table.columns) else []
    else:
        names = list(enumerate(table.columns if table.has_header else []))
        found = [n for n, name in names if name == given] or [
            n for n, name in names if simplified(name) == simplified(given)
        ]
    if len(found) != 1:
        problem = "several columns match" if found else "there is no column"
        raise unclear(table, f"{problem} {given!r}", option)
    return found[0]


def user_and_item(table: Table, user: Column | None, item: Column | None) -> tuple[int, int]:
    if len(table.columns) < 2:
        raise InputError(
            f"{table.name} has one column, and needs a user and an item. "
            "If it has an unusual separator, set dataset.separator"
        )
    found = [find(table, "user", user), find(table, "item", item)]
    # The first two columns stand in if there are no names, or if only one choice is left.
    is_other = any(usual(table.columns, role) for role in ("rating", "time"))
    if not table.has_header or (len(table.columns) == 2 and found != [None, None] and not is_other):
        for side in 0, 1:
            if found[side] is None:
                found[side] = side if found[1 - side] != side else 1 - side
    users, items = found
    if users is None or items is None:
        missing = [role for role, n in zip(("user", "item"), found, strict=True) if n is None]
        raise unclear(table, f"no column has a usual name for the {' or '.join(missing)}", *missing)
    if users == items:
        raise unclear(table, f"{table.label(users)} is both user and item", "user", "item")
    return users, items


def unclear(table: Table, problem: str, *options: str) -> InputError:
    listed = ", ".join(f"{n}: {name[:40]!r}" for n, name in enumerate(table.columns[:MAX_LISTED]))
    listed += ", ..." if len(table.columns) > MAX_LISTED else ""
    keys = " and ".join(f"dataset.{option}" for option in options)
    if table.has_header:
        advice = f"Its columns are {listed}. Set {keys} to a name or a position"
    else:
        advice = f"It has no header, and its first row is {listed}. Set {keys} to a position"
    is_long = any(usual(table.columns, role) for role in ("rating", "time"))
    could_be_wide = len(table.columns) > 3 and {"user", "item"} & set(options) and not is_long
    return InputError(f"{table.name}: {problem}. {advice}{IF_WIDE if could_be_wide else ''}")
