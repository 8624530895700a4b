"""A group of settings that validates its types and ranges."""

import math
from dataclasses import Field, dataclass, field, fields
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from hlgen_jax.core.errors import UserError


def define_number(default: float | None, low: float, high: float = math.inf) -> Any:
    """Return the field of a numeric setting from `low` to `high`, inclusive."""
    return field(default=default, metadata={"range": (low, high)})


def _describe_violation(setting: Field[Any], value: Any) -> str | None:
    """Return what `setting` requires, if `value` does not satisfy it."""
    options: Any = get_args(setting.type) or [setting.type]
    if get_origin(setting.type) is Literal:
        return None if value in options else "one of " + ", ".join(map(str, options))
    if "range" in setting.metadata or setting.type is float:
        low, high = setting.metadata.get("range", (-math.inf, math.inf))
        is_float = "float" in str(setting.type)  # The annotation may be a string.
        is_number = type(value) in ((int, float) if is_float else (int,))
        if is_number and low <= value <= high and abs(value) != math.inf:
            return None
        if value is None and setting.default is None:
            return None
        bounds = f" from {low} to {high}" if high < math.inf else f", {low} or more"
        return ("a number" if is_float else "an integer") + (bounds if low > -math.inf else "")
    if not isinstance(setting.type, type | UnionType) or isinstance(value, setting.type):
        return None
    names = " or ".join(option.__name__ for option in options)
    return "true or false" if setting.type is bool else f"a {names}"


@dataclass(frozen=True)
class Section:
    """Validates its fields on construction."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if requirement := _describe_violation(setting, value):
                raise UserError(f"{setting.name} cannot be {value!r}: make it {requirement}.")
