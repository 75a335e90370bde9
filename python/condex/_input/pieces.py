"""Tables that come in pieces, which the core reads where they lie."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from condex import _core
from condex._input.columns import Column, Text, Values
from condex._input.source import Source, alignment, are_positions
from condex._team import ALONE, Team


def stack(
    pieces: Sequence[Source],
    team: Team = ALONE,
    join: Callable[[list[_core.Table]], _core.Table] = _core.joined_table,
) -> Source:
    """The pieces one below another, with their columns in the order of the team's first."""
    names, width = team.share((pieces[0].names, pieces[0].width))[0]
    aligned = tuple(_aligned(piece, names, width) for piece in pieces)

    def column(j: int, what: str) -> Column:
        parts = [piece.column(j, what) for piece in aligned]
        values = _concatenate([part.values for part in parts], what)
        forms = frozenset().union(*(part.forms for part in parts))
        return Column(values, parts[0].dtype, any(part.declared for part in parts), forms)

    rows = sum(piece.rows for piece in aligned)
    return Source(rows, width, names, column, None, aligned, join, team, pieces[0].has_text_names)


def _aligned(piece: Source, names: list[str] | None, width: int) -> Source:
    is_one_unnamed = (piece.names is None) != (names is None)
    if piece.width != width or (is_one_unnamed and not are_positions(names or piece.names)):
        raise ValueError(
            f"the partitions of X differ in their columns: {names or width} and "
            f"{piece.names or piece.width}"
        )
    order = alignment(names, piece.names)
    return piece._replace(names=names) if order is None else select(piece, order)


def select(source: Source, kept: list[int]) -> Source:
    return source._replace(
        width=len(kept),
        names=source.names and [source.names[j] for j in kept],
        column=lambda j, what: source.column(kept[j], what),
        matrix=None,
        quick_column=None,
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


def names_columns(value: Any, names: Container[Any]) -> bool:
    """Whether it is a column's name or a list of such, rather than a value for each row."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, str) and item in names for item in value)
    return isinstance(value, str)
