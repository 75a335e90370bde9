"""Tables that come in pieces, which the core reads where they lie."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from condex import _core
from condex._input.columns import Text, Values
from condex._input.source import Contents, InPieces, Source, column_positions, require_columns
from condex._team import ALONE, Team
from condex._typing import TableLike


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
    return select(piece, [piece.names.index(name) for name in names])


def select(source: Source, kept: list[int]) -> Source:
    return source._replace(
        width=len(kept),
        names=source.names and [source.names[j] for j in kept],
        column=lambda j, what: source.column(kept[j], what),
        matrix=None,
        pieces=tuple(select(piece, kept) for piece in source.pieces),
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
    return select(source, column_positions(names, source, "columns"))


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
