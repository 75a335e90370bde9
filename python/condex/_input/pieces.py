"""Tables that come in pieces, which the core reads where they lie."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from condex import _core
from condex._input.columns import Text, Values
from condex._input.tables import (
    Contents,
    InPieces,
    Source,
    column_positions,
    in_batches_if_on_disk,
    open_table,
    require_columns,
)
from condex._team import ALONE, Team
from condex._typing import Array, TableLike


def stack(
    pieces: Sequence[Source],
    team: Team = ALONE,
    join: Callable[[list[_core.Table]], _core.Table] = _core.joined_table,
) -> Source:
    """The pieces one below another, with their columns in the order of the team's first."""
    names, width = team.share((pieces[0].names, pieces[0].width))[0]
    aligned = tuple(_aligned(piece, names, width) for piece in pieces)

    def column(j: int, what: str) -> tuple[Values, bool]:
        parts, declared = zip(*(piece.column(j, what) for piece in aligned), strict=True)
        return _concatenate(parts, what), any(declared)

    rows = sum(piece.rows for piece in aligned)
    return Source(rows, width, names, column, pieces=aligned, join=join, team=team)


def _aligned(piece: Source, names: list[str] | None, width: int) -> Source:
    if piece.width != width or (piece.names is None) != (names is None):
        raise ValueError(
            f"the partitions of X differ in their columns: {names or width} and "
            f"{piece.names or piece.width}"
        )
    if piece.names is None or names is None or piece.names == names:
        return piece
    require_columns(names, set(piece.names))
    return _select(piece, [piece.names.index(name) for name in names])


def _select(source: Source, kept: list[int]) -> Source:
    return source._replace(
        width=len(kept),
        names=source.names and [source.names[j] for j in kept],
        column=lambda j, what: source.column(kept[j], what),
        matrix=None,
        pieces=tuple(_select(piece, kept) for piece in source.pieces),
    )


def _concatenate(parts: Sequence[Values], what: str) -> Values:
    numbers = [part for part in parts if not isinstance(part, Text)]
    if len(numbers) == len(parts):
        return np.concatenate(numbers)
    position_of: dict[str, int] = {}
    positions = []
    for part in parts:
        if isinstance(part, Text):
            shared = [position_of.setdefault(label, len(position_of)) for label in part.dictionary]
            positions.append(np.array([*shared, -1], np.int32)[part.positions])
        elif np.isnan(part).all():
            positions.append(np.full(len(part), -1, np.int32))
        else:
            raise ValueError(f"{what} holds text in some partitions and numbers in others")
    return Text(np.concatenate(positions), list(position_of))


def select_named(source: Source, names: list[str]) -> Source:
    return _select(source, column_positions(names, source, "columns"))


def first_rows(table: TableLike, count: int) -> TableLike:
    return table.iloc[:count] if hasattr(table, "iloc") else table[:count]


def names_columns(value: Any, names: Container[Any]) -> bool:
    """Whether it is a column's name or a list of such, rather than a value for each row."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, str) and item in names for item in value)
    return isinstance(value, str)


class Opened(InPieces):
    """A table whose pieces have been read already."""

    def __init__(self, contents: Contents) -> None:
        self._opened = contents

    @property
    def _contents(self) -> Contents:
        return self._opened


def take_columns(X: TableLike, given: dict[str, Any]) -> tuple[TableLike, list[Any]]:
    """X without the columns that `given` names, and the values of `given` with those filled in.

    Only a table in pieces has its columns named like this, or brings its own `y` or `y_val`.
    """
    X = in_batches_if_on_disk(X)
    if not isinstance(X, InPieces):
        if named := [parameter for parameter, value in given.items() if isinstance(value, str)]:
            open_table(X)  # If X is no table at all, that is the error to give.
            raise ValueError(
                f"{named[0]} is the text {given[named[0]]!r}, but only the columns of a dataset or "
                "Batches can be given by name; pass its values"
            )
        return X, list(given.values())
    source, heading, float32, targets = X._contents
    taken, values = set(), []
    for parameter, value in given.items():
        if names_columns(value, source.names or ()):
            positions = column_positions(value, source, parameter)
            taken.update(positions)
            arrays = [_as_array(source, j, heading) for j in positions]
            value = arrays[0] if isinstance(value, str) else np.column_stack(arrays)
        values.append(targets if value is None and parameter in ("y", "y_val") else value)
    if not taken:
        return X, values
    kept = [j for j in range(source.width) if j not in taken]
    return Opened(Contents(_select(source, kept), heading, float32)), values


def _as_array(source: Source, position: int, heading: TableLike) -> Array:
    """Labels get their own type back, which reading them as features has lost."""
    values, _ = source.column(position, source.describe(position))
    if isinstance(values, Text):
        return np.array([*values.dictionary, None], dtype=object)[values.positions]
    dtype = _own_dtype(heading, (source.names or [])[position])
    is_whole = dtype.kind in "biu" and np.array_equal(values, np.rint(values))
    return values.astype(dtype if dtype.kind == "b" else np.int64) if is_whole else values


def _own_dtype(heading: TableLike, name: str) -> np.dtype[Any]:
    if isinstance(heading, list | tuple):
        heading = {str(key): [value] for key, value in heading[0].items()}
    elif hasattr(heading, "iloc"):
        heading = heading.rename(columns=str)
    column = np.asarray(heading[name])
    return (np.array(column.tolist()) if column.dtype == object else column).dtype
