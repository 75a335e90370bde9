"""Reads the parameters of a kernel that are in X's own units."""

from typing import Any

import numpy as np

from condex import _core
from condex._input.tables import TableReader
from condex._input.vectors import read_numbers


def read_landmarks(landmarks: Any, schema: _core.Schema) -> _core.Table:
    try:
        table = TableReader(schema).read(landmarks)
    except ValueError as error:
        raise ValueError(f"landmarks must be a method's name or rows like X's: {error}") from None
    if table.rows == 0:
        raise ValueError("landmarks has no rows")
    return table


def read_length_scales(length_scale: Any, width: int) -> list[float]:
    scales = read_numbers(length_scale, "length_scale")
    if scales.shape not in ((), (width,)) or not ((scales > 1e-150) & (scales < np.inf)).all():
        raise ValueError(
            f"length_scale must be a positive number or {width} of them, not {length_scale!r}"
        )
    return list(np.broadcast_to(scales, width))
