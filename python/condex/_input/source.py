"""What every kind of table is opened as, and how its columns are found by name."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._input.columns import Values
from condex._team import ALONE, Team
from condex._typing import Array, TableLike


class Source(NamedTuple):
    """A user's table, with a way to read each column and perhaps all of them at once."""

    rows: int
    width: int
    names: list[str] | None
    # From a column's position and description to its values and whether it is declared categorical.
    column: Callable[[int, str], tuple[Values, bool]]
    # The whole table, where it is one matrix of numbers.
    matrix: _core.Table | None = None
    # If it is in pieces: those, what makes one table of their tables, and who holds the other rows.
    pieces: tuple["Source", ...] = ()
    join: Callable[[list[_core.Table]], _core.Table] = _core.joined_table
    team: Team = ALONE

    def describe(self, position: int) -> str:
        return f"column {self.names[position]!r}" if self.names else f"column {position}"


class Contents(NamedTuple):
    source: Source
    # The first row as the user gave it.
    heading: TableLike
    float32: bool
    # If the pieces came with them.
    targets: Array | None = None


class InPieces(ABC):
    """A table that is not one object of the user's."""

    @property
    @abstractmethod
    def _contents(self) -> Contents: ...


def require_names(names: list[str] | None) -> list[str]:
    """A dict's order says nothing, so only a model with names reads one."""
    if names is None:
        raise ValueError(
            "the model was fitted without column names, so it cannot read a dict; "
            "pass the values in order"
        )
    return names


def require_distinct(names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")


def require_columns(names: Sequence[str], present: Container[str]) -> None:
    missing = [name for name in names if name not in present]
    if missing:
        raise ValueError(f"X lacks {len(missing)} column(s) seen at fit: {missing[:10]}")


def column_positions(selection: Any, source: Source, parameter: str) -> list[int]:
    """The positions of columns that are given by name, by position or as a boolean mask."""
    items = [selection] if isinstance(selection, str) else list(selection)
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
