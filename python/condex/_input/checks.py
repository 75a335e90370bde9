"""Checks of parameters, whose messages name the parameter and what it takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

_LARGEST_INTEGER = 2**31 - 1


def integer(name: str, value: Any, low: int, high: int = _LARGEST_INTEGER) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}")
    return int(value)


def real(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, bounds: str = "[)"
) -> float:
    """`bounds` says, in interval notation, whether each end is allowed."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    above = number >= low if bounds[0] == "[" else number > low
    below = number <= high if bounds[1] == "]" else number < high
    if not (above and below):
        interval = f"{bounds[0]}{low:g}, {high:g}{bounds[1]}"
        raise ValueError(f"{name} must be a number in {interval}, not {value!r}")
    return number


def option(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def seed(random_state: Any) -> int:
    """The core's seed. An integer is used as it is; None or a RandomState gives a draw."""
    from sklearn.utils import check_random_state  # The other checks need NumPy alone.

    if isinstance(random_state, Integral):
        return integer("random_state", random_state, 0, 2**64 - 1)
    return int(check_random_state(random_state).randint(_LARGEST_INTEGER))
