"""Rows and what is to be learnt from them, in the form that the core's learners take."""

from dataclasses import dataclass, field, replace

import numpy as np

from condex import _core
from condex._team import ALONE, Team
from condex._typing import Array, Floats, Indices


@dataclass(eq=False)
class Sample:
    """Some rows of a table. The arrays cover the whole table, and are indexed by position in it."""

    table: _core.Table
    schema: _core.Schema
    loss: _core.Objective
    targets: Floats
    # Of mean one, or None if all are equal.
    weights: Floats | None = None
    # Rows × outputs.
    offsets: Floats | None = None
    # If the table is one member's share, so are the arrays.
    team: Team = ALONE
    # The rows' positions in increasing order, or None for all.
    selection: Indices | None = None
    # The user's weight that became one.
    weight_unit: float = 1.0
    # The user's rows for judging a fit on these.
    validation: Sample | None = None
    statistic_folds: _core.StatisticFolds | None = None
    # If the table was made from the user's, the row there that each of its rows stands for.
    origins: Indices | None = None
    data: _core.Dataset = field(init=False)

    def __post_init__(self) -> None:
        """The core checks the targets against the loss."""
        arrays = self.targets, self.weights, self.offsets, self.statistic_folds
        self.data = _core.Dataset(self.table, self.schema, self.loss, *arrays)
        if self.selection is not None:
            self.data = self.data.select(self.selection)

    def __len__(self) -> int:
        """The rows of the whole team."""
        return len(self.data)

    @property
    def rows(self) -> Indices:
        return self.data.positions()

    def select(self, rows: Indices) -> Sample:
        return replace(self, selection=rows, validation=None)

    def weighted(self, weights: Floats, what: str = "sample_weight") -> Sample:
        """With these weights for the table's rows, and without the rows that have none."""
        rows = np.flatnonzero(weights)
        positive = weights[rows]
        smallest, largest = self.team.extremes(positive)
        if largest <= 0:
            raise ValueError(f"{what} is zero in every row; at least one weight must be non-zero")
        total, count = self.team.sum(np.array([(positive / largest).sum(), len(rows)]))
        unit = float(largest * (total / count))
        return replace(
            self,
            weights=None if smallest == largest else weights / unit,
            selection=None if count == self.table.total_rows else rows,
            weight_unit=self.weight_unit * unit,
        )

    def column(self, position: int) -> Floats:
        """Its coded values. Like the next three, this covers the rows that are here."""
        return _core.coded_columns(self.data, [position]).ravel()

    def slots(self, category: int) -> Indices:
        """Each row's level, with one more than the last for a missing value."""
        missing = len(self.schema.column(category).levels)
        return np.nan_to_num(self.column(category), nan=missing).astype(np.intp)

    def own_targets(self) -> Floats:
        """Rows × targets."""
        targets: Floats = self.targets[self.rows]
        return targets[:, None] if targets.ndim == 1 else targets

    def own_weights(self) -> Floats:
        rows = self.rows
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def scattered(self, values: Array, elsewhere: float = 0) -> Floats:
        """From a value for each row that is here, one for each row of the table."""
        table = np.full((self.table.rows, *values.shape[1:]), elsewhere, np.float64)
        table[self.rows] = values
        return table

    def whole(self, values: Array, which: Array | slice = slice(None)) -> Array:
        """From a value for each row that is here, those of all the team's rows, in order."""
        if not self.team.has_others:
            return values[which]
        own = self.data.identities()[which], values[which]
        numbers, parts = zip(*self.team.share(own), strict=True)
        ordered: Array = np.concatenate(parts)[np.argsort(np.concatenate(numbers))]
        return ordered

    def own(self, values: Array) -> Array:
        """The inverse of `whole`."""
        if not self.team.has_others:
            return values
        numbers = self.data.identities()
        own: Array = values[np.searchsorted(self.whole(numbers), numbers)]
        return own

    def tally(self, values: Array) -> tuple[Array, Floats]:
        """The distinct values of the whole team in increasing order, and how often each occurs."""
        own, counts = zip(*self.team.share(np.unique(values, return_counts=True)), strict=True)
        distinct, places = np.unique(np.concatenate(own), return_inverse=True)
        return distinct, np.bincount(places, np.concatenate(counts), len(distinct))

    def distinct(self, values: Array) -> Array:
        return self.tally(values)[0]

    def can_be_fitted(self) -> bool:
        """Whether there are rows and, under a log link, a positive target in each output."""
        if self.loss.link != _core.Link.log:
            return len(self) > 0
        return bool(self.team.sum(np.atleast_1d(self.targets[self.rows].any(axis=0)) * 1).all())
