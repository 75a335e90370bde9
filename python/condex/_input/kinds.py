"""Decides the kind of each column of a training table, and so its schema."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from condex import _core
from condex._core import ColumnKind, Form
from condex._input.columns import Column, Text, as_dates, require_exact_labels
from condex._input.source import Source
from condex._input.text import refuse_unconverted
from condex._input.zones import zone_of
from condex._team import Team

_FORM_NAMES = {
    Form.number: "numbers",
    Form.duration: "durations",
    Form.naive_date: "dates without a zone",
    Form.aware_date: "dates with a zone",
}

# An identifier has at least this many labels, and one for at least this share of its rows. Fewer
# may be a table of one row for each level, which trees and kernels can fit.
_MIN_IDENTIFIERS, _DISTINCT_SHARE = 256, 0.99

# Each piece's columns, or None for a piece that is one matrix of numbers.
type _Pieces = list[list[Column] | None]


def infer_schema(source: Source, listed: set[int]) -> tuple[_core.Table, _core.Schema]:
    """The table and its schema. The `listed` columns are categories without an order.

    Every choice goes by all pieces of all the team's members, so it does not depend on the cuts.
    """
    team, sources = source.team, source.pieces or (source,)
    pieces: _Pieces = [
        None if own.matrix else [own.column(j, own.describe(j)) for j in range(own.width)]
        for own in sources
    ]
    cells = [cell for piece in pieces if piece for cell in enumerate(piece)]
    declared, texts, ordered, timed = _unions(
        team,
        {j for j, column in cells if column.declared},
        {j for j, column in cells if isinstance(column.values, Text)},
        {j for j, column in cells if column.orders},
        {j for j, column in cells if column.forms},
    )
    categorical = listed | declared
    timed |= _convert_dates(pieces, texts - categorical, team)

    tables = [
        own.matrix or _core.Table.frame([column.values for column in piece or ()], own.rows)
        for own, piece in zip(sources, pieces, strict=True)
    ]
    table = source.join(tables) if source.pieces else tables[0]
    schema = _core.Schema(table, source.names or [], sorted(categorical))

    def parts(j: int) -> list[Column]:
        what, both = source.describe(j), zip(sources, pieces, strict=True)
        return [piece[j] if piece else own.column(j, what) for own, piece in both]

    changed = {}
    for j, levels in schema.levels.items():
        if not levels.is_text:
            require_exact_labels(np.array(levels.tolist()), source.describe(j))
        elif j not in categorical:
            refuse_unconverted(list(map(str, levels.tolist())), source.describe(j))
            if _is_identifier(len(levels), parts(j), team):
                changed[j] = schema.column(j)
                changed[j].levels = _core.Labels.of_texts([])
    for j in sorted((timed - categorical) | (ordered - listed)):
        changed[j] = schema.column(j)
        settle = _settle_order if j in ordered else _settle_time
        settle(changed[j], parts(j), team, source.describe(j))
    return table, schema.with_columns(changed) if changed else schema


def _unions(team: Team, *sets: set[Any]) -> list[set[Any]]:
    """Each set, joined with the other members'."""
    return [set().union(*alike) for alike in zip(*team.share(sets), strict=True)]


def _is_identifier(labels: int, parts: Sequence[Column], team: Team) -> bool:
    """Labels that do not repeat teach nothing, and a model that kept them would give them away."""
    if labels < _MIN_IDENTIFIERS:
        return False
    texts = [part.values for part in parts if isinstance(part.values, Text)]
    rows = sum(team.share(sum(np.count_nonzero(text.positions >= 0) for text in texts)))
    return labels >= _DISTINCT_SHARE * rows


def _convert_dates(pieces: _Pieces, candidates: set[int], team: Team) -> set[int]:
    """Replaces the columns whose text is all ISO 8601 dates, and returns their positions."""
    if not candidates:
        return set()
    parsed = [
        (piece, j, as_dates(piece[j]))
        for piece in filter(None, pieces)
        for j in candidates
        if isinstance(piece[j].values, Text)
    ]
    dates, others = _unions(
        team,
        {j for _, j, column in parsed if column and column.forms},
        {j for _, j, column in parsed if not column},
    )
    dates -= others
    for piece, j, column in parsed:
        if column and j in dates:
            piece[j] = column
    return dates


def _settle_time(column: _core.Column, parts: Sequence[Column], team: Team, what: str) -> None:
    """Makes it a date or a duration."""
    if len(column.levels):
        raise ValueError(f"{what} holds text in some partitions and dates in others")
    filled = [part for part in parts if not part.is_all_null()]
    names, type_names, plausible = _unions(
        team,
        {_FORM_NAMES[form] for part in filled for form in part.forms or [Form.number]},
        {_FORM_NAMES[form] for part in parts for form in part.forms},
        {_core.read_as_seconds(np.asarray(part.values)) for part in filled},
    )
    # The type of a column of nulls counts only if there is nothing else.
    names = names or {min(type_names)}
    if _FORM_NAMES[Form.aware_date] in names:
        aware = [(np.asarray(p.values), p.clock) for p in parts if p.clock is not None]
        column.zone = zone_of(aware, team)
        # A date without a zone is in UTC.
        if not any(column.zone.offsets):
            names.discard(_FORM_NAMES[Form.naive_date])
    if len(names) > 1:
        raise ValueError(f"{what} mixes {' and '.join(sorted(names))}; convert it to one of them")
    if _FORM_NAMES[Form.duration] in names:
        column.kind = ColumnKind.duration
    else:
        column.kind, column.trusts_numbers = ColumnKind.date, False in plausible


def _settle_order(column: _core.Column, parts: Sequence[Column], team: Team, what: str) -> None:
    """Makes it an ordered category, whose levels are all that its type declares."""
    [orders] = _unions(team, {order for part in parts for order in part.orders if order})
    levels = _merged(orders)
    if levels is None or not set(levels).issuperset(column.levels.tolist()):
        raise ValueError(
            f"{what} is ordered, but its partitions do not agree on one order of all its labels; "
            "give them the same categories, or list it in categorical_features"
        )
    column.kind = ColumnKind.ordered
    if any(isinstance(level, str) for level in levels):
        column.levels = _core.Labels.ordered_texts(levels)
    else:
        require_exact_labels(np.array(levels), what)
        column.levels = _core.Labels.ordered_numbers(levels)


def _merged(orders: set[tuple[Any, ...]]) -> list[Any] | None:
    """The one order that holds all of these, if there is one."""
    if all(a < b for order in orders for a, b in pairwise(order)):
        return sorted(set().union(*orders))
    graph: TopologicalSorter[Any] = TopologicalSorter()
    for order in orders:
        graph.add(order[0])
        for lower, higher in pairwise(order):
            graph.add(higher, lower)
    try:
        levels = list(graph.static_order())
    except CycleError:
        return None
    steps = {step for order in orders for step in pairwise(order)}
    return levels if steps.issuperset(pairwise(levels)) else None
