"""Reads the parameters that restrict a model's shape."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from condex import _core
from condex._input.source import column_positions

_SET_SIZES = {"no_interactions": 1, "pairwise": 2}
_MAX_PAIRED_COLUMNS = 1000


def read_monotone(constraints: Any, schema: _core.Schema, head: _core.Head) -> tuple[int, ...]:
    """`monotonic_cst` as a sign for each column, or as none if it constrains nothing."""
    if constraints is None:
        return ()
    if isinstance(constraints, Mapping):
        signs = np.zeros(schema.width, object)
        signs[column_positions(list(constraints), schema, "monotonic_cst")] = [
            *constraints.values()
        ]
    else:
        signs = np.asarray(constraints, object)
    if signs.shape != (schema.width,) or not all(sign in (-1, 0, 1) for sign in signs):
        raise ValueError(f"monotonic_cst must give -1, 0 or 1 for each of {schema.width} columns")
    if not signs.any():
        return ()
    if len(head.classes) > 2:
        raise ValueError("monotonic_cst has no meaning with more than two classes")
    return tuple(map(int, signs))


def read_interactions(constraints: Any, schema: _core.Schema) -> tuple[tuple[int, ...], ...]:
    """`interaction_cst` as sets that cover all columns, or as none if it constrains nothing."""
    if constraints is None:
        return ()
    columns = range(schema.width)
    if isinstance(constraints, str) and constraints in _SET_SIZES:
        if constraints == "pairwise" and schema.width > _MAX_PAIRED_COLUMNS:
            raise ValueError(
                f"interaction_cst='pairwise' takes at most {_MAX_PAIRED_COLUMNS:,} columns; "
                "set max_depth=2, or list the pairs"
            )
        sets = list(combinations(columns, _SET_SIZES[constraints]))
    elif _is_collection(constraints) and all(map(_is_collection, listed := list(constraints))):
        sets = [
            tuple(sorted(set(column_positions(items, schema, "interaction_cst"))))
            for items in listed
        ]
        sets.append(tuple(sorted(set(columns).difference(*sets))))
    else:
        raise ValueError(
            "interaction_cst must be 'pairwise', 'no_interactions' or a list of sets of columns, "
            f"such as [['age', 'sex'], ['area']], not {constraints!r}"
        )
    return () if tuple(columns) in sets else tuple(filter(None, sets))


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
