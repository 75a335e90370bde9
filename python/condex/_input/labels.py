"""Python's labels as the core's."""

from typing import Any

import numpy as np

from condex import _core


def labels_of(items: list[Any]) -> _core.Labels:
    """They must be all text, or all numbers of one type. The result is sorted."""
    if items and isinstance(items[0], str):
        return _core.Labels.of_texts(items)
    return _core.Labels.of_numbers(items, np.array(items).dtype.kind)
