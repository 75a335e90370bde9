"""What every kind of table is opened as, and how its columns are found by name."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._input.columns import Column
from condex._team import ALONE, Team
from condex._typing import Array


class Source(NamedTuple):
    """A user's table, with a way to read each column and perhaps all of them at once."""

    rows: int
    width: int
    names: list[str] | None
    # Reads the column at a position, which errors call by the given description.
    column: Callable[[int, str], Column]
    # The whole table, where it is one matrix of numbers.
    matrix: _core.Table | None = None
    # If it is in pieces: those, what makes one table of their tables, and who holds the other rows.
    pieces: tuple[Source, ...] = ()
    join: Callable[[list[_core.Table]], _core.Table] = _core.joined_table
    team: Team = ALONE
    # Whether the user's labels were all text. The names of others are what `str` makes of them.
    has_text_names: bool = False
    # If the pieces came with them.
    targets: Array | None = None
    # For a frame: what `column` gives, or at less cost the bare floats if they were plain numbers.
    quick_column: Callable[[int], Column | Array] | None = None

    def describe(self, position: int) -> str:
        return describe(self.names, position)


def describe(names: list[str] | None, position: int) -> str:
    return f"column {names[position]!r}" if names else f"column {position}"


class InPieces:
    """A table that is not one object of the user's."""

    def __init__(self, source: Source) -> None:
        self._source = source


def require_distinct(names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")


@lru_cache(8)
def position_names(width: int) -> list[str]:
    """What pandas calls columns that nobody named."""
    return list(map(str, range(width)))


def are_positions(names: list[str] | None) -> bool:
    return not names or (names[0] == "0" and names == position_names(len(names)))


def column_names(names: list[str] | None, width: int) -> list[str]:
    """What to call the columns in a report."""
    return names if names and not are_positions(names) else [f"column {j}" for j in range(width)]


def alignment(wanted: list[str] | None, present: list[str] | None) -> list[int] | None:
    """Where each wanted column is among those present, or None to take them by position.

    Labels that are only positions count as names against other labels that include one of them.
    """
    if wanted is None or present is None or wanted == present:
        return None
    names, unnamed = set(wanted), are_positions(wanted) + are_positions(present)
    if unnamed == 2 or (unnamed and names.isdisjoint(present)):
        return None
    require_distinct([name for name in present if name in names])
    return by_name(wanted, {name: j for j, name in enumerate(present)})


def by_name[T](names: list[str] | None, items: dict[str, T]) -> list[T]:
    """A dict's order says nothing, so only a model with names reads one."""
    if names is None:
        raise ValueError(
            "the model was fitted without column names, so it cannot read a dict; "
            "pass the values in order"
        )
    if missing := [name for name in names if name not in items]:
        raise ValueError(f"X lacks {len(missing)} column(s) seen at fit: {missing[:10]}")
    return [items[name] for name in names]


def column_positions(selection: Any, source: Source | _core.Schema, parameter: str) -> list[int]:
    """The positions of columns that are given by name, by position or as a boolean mask."""
    items = [selection] if np.isscalar(selection) else list(selection)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != source.width:
            raise ValueError(f"{parameter} has {len(items)} flags for {source.width} columns")
        return [j for j, chosen in enumerate(items) if chosen]
    positions = []
    for item in items:
        if isinstance(item, str) and item in (source.names or ()):
            positions.append((source.names or []).index(item))
        elif isinstance(item, int | np.integer) and -source.width <= item < source.width:
            positions.append(int(item) % source.width)
        else:
            raise ValueError(f"{parameter} names {item!r}, which is not a column of X")
    return positions
