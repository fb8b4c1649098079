"""Typed, range-checked options, declared once: in the signature that takes them."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, validate_call

from torchrec_gnn.errors import InputError


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


_NUMBER = BeforeValidator(_not_bool)
_FLOAT32 = 1e38

Count = Annotated[int, Field(ge=1, lt=2**31), _NUMBER]
Whole = Annotated[int, Field(ge=0, lt=2**31), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**63), _NUMBER]
Real = Annotated[float, Field(gt=-_FLOAT32, lt=_FLOAT32), _NUMBER]
Positive = Annotated[float, Field(gt=0, lt=_FLOAT32), _NUMBER]
NonNegative = Annotated[float, Field(ge=0, lt=_FLOAT32), _NUMBER]
# Hydra reads a folder called 2024 as a number.
Folder = Annotated[Path, BeforeValidator(lambda path: str(path) if type(path) is int else path)]
UpToOne = Annotated[float, Field(ge=0, le=1), _NUMBER]
Fraction = Annotated[float, Field(ge=0, lt=1), _NUMBER]


TABLE_PATHS = "dataset.path", "dataset.test_path", "dataset.valid_path", "dataset.item_table"

LATER_SETTINGS = {
    "dataset.split": "auto",
    "dataset.ties": "chance",
    "dataset.wide": False,
    "dataset.missing": None,
    "dataset.float_ids": None,
    "dataset.test_path": None,
    "dataset.valid_path": None,
    "train.route": "full",
    "train.fanout": 10,
    "train.hide_targets": True,
    "train.sparse_updates": "auto",
    "train.max_steps": None,
    "eval.valid_users": "auto",
    "eval.test_users": None,
}
"""Those that the oldest runs lack. Such a run counts as having these values."""


class OptionError(InputError):
    """A bad option. The message starts with its name, so that a caller can prefix its group."""


def checked[Function: Callable[..., Any]](function: Function) -> Function:
    """Checks each call against the function's annotations, and raises `OptionError`."""
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    # Built at the first call, when every name in the annotations exists. Pydantic keeps the frame
    # that calls it, and only a generator's frame lets go of its callers and their tensors.
    validated = functools.cache(lambda: next(validate_call(config=config)(f) for f in [function]))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return validated()(*args, **kwargs)
        except ValidationError as error:
            names = list(inspect.signature(function).parameters)
            raise OptionError(explain(error, names)) from None

    return cast(Function, call)


class Settings(BaseModel):
    """A group of options, checked when it is made."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise OptionError(explain(error, list(type(self).model_fields))) from None


def explain(error: ValidationError, names: list[str]) -> str:
    """The first thing wrong with the options called `names`, as one sentence."""
    problems = error.errors()
    first = problems[0]
    # An option that may be of several types fails once for each.
    reasons = [
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1] and problem["input"] is first["input"]
    ]
    if not first["loc"]:
        return reasons[0]
    where = first["loc"][0]
    name = names[where] if isinstance(where, int) and where < len(names) else str(where)
    if isinstance(first.get("ctx", {}).get("error"), OptionError):  # from nested settings
        return f"{name}.{reasons[0]}"
    if first["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return unknown_option(name, names)
    if first["type"].startswith("missing"):
        return f"{name} must be set"
    reason = " or ".join(dict.fromkeys(reasons)).replace(" or should be", " or")
    return f"{name}={first['input']!r}: {reason[0].lower()}{reason[1:]}"


def unknown_option(name: str, known: Iterable[str]) -> str:
    closest = difflib.get_close_matches(name, list(known), n=1)
    return f"{name} is not an option" + (f"; did you mean {closest[0]}?" if closest else "")


class Described:
    """Remembers the arguments it was built from, so that a run can record how to rebuild it."""

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        instance.__dict__["_arguments"] = args, kwargs
        return instance

    def describe(self) -> dict[str, Any]:
        """The class and its options, defaults included, as plain values."""
        cls, (args, kwargs) = type(self), self._arguments
        bound = inspect.signature(cls.__init__).bind(self, *args, **kwargs)
        bound.apply_defaults()
        options = {"_target_": f"{cls.__module__}.{cls.__qualname__}"}
        for name, value in list(bound.arguments.items())[1:]:
            is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            options.update(value if is_rest else {name: value})
        return plain(options)


def plain(value: Any) -> Any:
    """Only what JSON and a weights-only checkpoint can hold; anything else becomes its name."""
    if isinstance(value, Described):
        return value.describe()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or type(value) in (bool, int, float, str):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)


def flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested options under dotted keys."""
    leaves = {}
    for key, value in tree.items():
        nested = isinstance(value, dict)
        leaves.update(flat(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value})
    return leaves
