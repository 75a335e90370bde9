"""Puts rows in the order of a time column, so that a fit does not depend on how they came."""

from dataclasses import replace

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._input.source import Source
from condex._model.plain_rows import plain_rows
from condex._typing import Array, Floats, Indices


def in_time_order(
    sample: Sample, weights: Floats | None, column: int, source: Source, jobs: int
) -> tuple[Sample, Floats | None]:
    """The whole table, and the user's weights for it. It is copied if any row has to move.

    Rows of one time are ordered by a hash of their values.
    """
    schema, what = sample.schema, sample.schema.describe(column)
    if schema.kinds[column] == _core.ColumnKind.category:
        raise ValueError(f"time names {what}, which holds labels; convert it to dates or numbers")
    if column == schema.exposure:
        raise ValueError(f"time and exposure both name {what}")
    times = sample.whole(sample.column(column))
    if unknown := np.count_nonzero(~np.isfinite(times)):
        raise ValueError(
            f"time names {what}, which is missing or infinite in {unknown} "
            "row(s); drop them or fill it in"
        )
    if (np.diff(times) > 0).all():
        return sample, weights
    cells, outcomes = _core.row_hashes(sample.data, jobs)
    ties = [outcomes, cells] if weights is None else [weights, outcomes, cells]
    order = np.lexsort([*map(sample.whole, ties), times])
    if (np.diff(order) > 0).all():
        return sample, weights
    needed = 16.0 * sample.table.rows * schema.width
    _core.require_memory(needed, "putting the rows in time order", "use fewer columns")
    moves = _Moves(sample, order)
    rows = plain_rows(sample.data, schema)
    if schema.exposure is not None:
        rows[:, schema.exposure] = _core.exposures(sample.table, schema)
    for values in rows.T:
        values[:] = moves(values)
    if source.pieces:
        pieces = np.split(rows, np.cumsum([piece.rows for piece in source.pieces[:-1]], dtype=int))
        table = source.join(list(map(_core.Table.dense, pieces)))
    else:
        table = _core.Table.dense(rows)
    offsets = None if sample.offsets is None else moves(sample.offsets)
    ordered = replace(
        sample, table=table, targets=moves(sample.targets), offsets=offsets, origins=order
    )
    return ordered, None if weights is None else moves(weights)


class _Moves:
    """Gives row k of the team the value of row `order[k]`. Only rows that change hands travel."""

    def __init__(self, sample: Sample, order: Indices) -> None:
        numbers = sample.data.identities()
        wanted = order[numbers]
        self._sample = sample
        self._leaving = ~np.isin(numbers, wanted)
        at_hand = np.concatenate([numbers, sample.whole(numbers, self._leaving)])
        by_number = np.argsort(at_hand, kind="stable")
        self._sources = by_number[np.searchsorted(at_hand[by_number], wanted)]

    def __call__(self, values: Array) -> Array:
        at_hand = np.concatenate([values, self._sample.whole(values, self._leaving)])
        moved: Array = at_hand[self._sources]
        return moved
