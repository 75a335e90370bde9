"""Finds the series of a panel, and puts their targets on one scale."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.effects import Coefficients, Key, summed
from condex._fit.features import as_levels, cross, with_features
from condex._fit.sample import Sample
from condex._typing import Array, Floats, Indices

# A panel has about one row for each time and series, and fills at least a part of that grid.
_MIN_DISTINCT, _MIN_FILLED = 0.95, 0.2
_MIN_ROWS_PER_SERIES = 4
# Pairs are sought among this many columns, those with the fewest values.
_MAX_KEYS = 12
# A large table is searched in its latest times: about this many rows, and at least so many times.
_SEARCHED_ROWS, _MIN_PERIODS = 2**16, 8
# Series are on different scales if, a twentieth at each end aside, their spreads differ so much.
_FAR_APART = 10


class Series(NamedTuple):
    """The columns that tell a panel's series apart."""

    inputs: tuple[int, ...]
    # What must be derived to make one category of them. It is the last of these, if there are any.
    features: tuple[_core.Feature, ...]

    def category(self, schema: _core.Schema) -> int:
        return schema.position(self.features[-1]) if self.features else self.inputs[0]

    def scales(self, sample: Sample) -> Scales | None:
        """None if scores are not in the targets' units, and so are on one scale already."""
        if sample.loss.link != _core.Link.identity or sample.loss.classifies:
            return None
        sample = with_features(sample, self.features)
        return Scales.of(sample, self.category(sample.schema))


def find_series(sample: Sample, time: int, columns: list[int]) -> Series | None:
    """The column, or else the pair, with the fewest values that leaves one row for each time."""
    latest = _latest(sample, time)
    times, rows = _codes(latest, time), len(latest)
    periods = int(times.max()) + 1
    if periods >= _MIN_DISTINCT * rows:
        return None
    max_series = min(rows / _MIN_ROWS_PER_SERIES, rows / periods / _MIN_FILLED)
    keys: dict[int, Indices] = {}
    for j in columns:
        if 1 <= (codes := _codes(latest, j)).max() < max_series:
            keys[j] = codes
            keys = dict(sorted(keys.items(), key=lambda item: item[1].max())[:_MAX_KEYS])
    for size in (1, 2):
        found = []
        for inputs in combinations(keys, size):
            series = _ranks(keys[inputs[0]] * rows + keys[inputs[-1]])
            cells = len(np.unique(series * periods + times))
            if series.max() < max_series and cells >= _MIN_DISTINCT * rows:
                found.append((series.max(), inputs))
        if found:
            return _as_category(sample, min(found)[1])
    return None


def _latest(sample: Sample, time: int) -> Sample:
    times = sample.column(time)
    distinct = sample.distinct(times)
    count = max(_MIN_PERIODS, len(distinct) * _SEARCHED_ROWS // len(sample))
    return sample.select(sample.rows[times >= distinct[-count:][0]])


def _ranks(values: Array) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _codes(sample: Sample, column: int) -> Indices:
    return _ranks(sample.whole(sample.column(column)))


def _as_category(sample: Sample, inputs: tuple[int, ...]) -> Series:
    kinds = sample.schema.kinds
    levels = {j: as_levels(sample, j) for j in inputs if kinds[j] != _core.ColumnKind.category}
    features = list(levels.values())
    if len(inputs) == 2:
        sample = with_features(sample, features)
        first, second = (sample.schema.position(levels[j]) if j in levels else j for j in inputs)
        features.append(cross(sample, first, second))
    return Series(inputs, tuple(features))


@dataclass(frozen=True)
class Scales:
    """Each series' mean and spread, so that a large one and a small one can share a season.

    Both have a row for each level of the category, and a last row for a series that is new.
    """

    category: int
    means: Floats
    # Relative to the typical series', so that a loss's width keeps its meaning.
    spreads: Floats

    @classmethod
    def of(cls, sample: Sample, category: int) -> Scales:
        slots, values = sample.slots(category), residuals(sample)
        size, weights = len(sample.schema.column(category).levels) + 1, sample.own_weights()

        def sums(columns: Floats) -> Floats:
            own = np.column_stack([np.bincount(slots, weights * c, size) for c in columns.T])
            return sample.team.sum(own.astype(np.float64))

        totals = sums(np.ones((len(slots), 1)))
        seen = totals[:, 0] > 0
        means = sums(values) / np.where(totals > 0, totals, 1)
        spreads = np.sqrt(sums((values - means[slots]) ** 2) / np.where(totals > 0, totals, 1))
        typical = np.median(spreads[seen], axis=0)
        means[~seen], spreads[~seen] = np.median(means[seen], axis=0), typical
        return cls(category, means, spreads / np.where(typical > 0, typical, 1))

    def are_far_apart(self) -> bool:
        spreads = self.spreads[self.spreads > 0]
        low, high = np.quantile(spreads if spreads.size else 1, [0.05, 0.95], method="nearest")
        return bool(high > _FAR_APART * low)

    def apply(self, sample: Sample) -> Sample:
        slots = sample.slots(self.category)
        spreads = np.where(self.spreads > 0, self.spreads, np.inf)
        targets = sample.scattered((residuals(sample) - self.means[slots]) / spreads[slots])
        return replace(sample, targets=targets, offsets=None)

    def undo(self, coefficients: Coefficients) -> Coefficients:
        """Coefficients in the targets' units, where every one of them is a series' own."""
        own = (self.category,)
        parts: list[tuple[Key, Floats]] = [
            ((None, ()), np.zeros(self.means.shape[1])),
            ((None, own), self.means),
        ]
        for (ramp, categories), table in coefficients.items():
            others = tuple(j for j in categories if j != self.category)
            spreads = self.spreads[:, None] if others else self.spreads
            parts.append(((ramp, own + others), spreads * table))
        return summed(parts)


def residuals(sample: Sample) -> Floats:
    targets = sample.own_targets()
    return targets if sample.offsets is None else targets - sample.offsets[sample.rows]
