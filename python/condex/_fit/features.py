"""Builds derived features from a sample. Every member of a team builds the same ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._typing import Floats

_DAY = 86400.0
# Each calendar part, with the span of dates from which it is taken to repeat. A season is worth
# learning once half of it has come round again, but a day of the month has to come three times.
_REPEATS_AFTER = {
    _core.Operation.time_of_day: 1.5 * _DAY,
    _core.Operation.weekday: 1.5 * 7 * _DAY,
    _core.Operation.day_of_month: 3 * 30 * _DAY,
    _core.Operation.day_of_year: 1.5 * 365 * _DAY,
}
# Midnight in UTC moves by this many hours in a zone that keeps summer time.
_SUMMER_TIME = 1.0


def with_features(sample: Sample, features: Sequence[_core.Feature]) -> Sample:
    """The same rows, with these features derived too."""
    return _under(sample, sample.schema.with_features(features)) if features else sample


def with_calendar(sample: Sample) -> Sample:
    """With the calendar parts of each date that vary and repeat among the rows."""
    spans = {j: _span(sample, j) for j in sample.schema.dates}
    parts = [
        _core.Feature(part, j)
        for j, span in spans.items()
        for part, least in _REPEATS_AFTER.items()
        if span >= least
    ]
    trial = with_features(sample, parts)
    varying = [part for part in parts if _varies(trial, part)]
    return with_features(sample, varying)


def counts(sample: Sample, column: int) -> _core.Feature:
    """How many rows have the level of a category."""
    slots, rows = sample.tally(sample.slots(column))
    table = np.zeros(_level_count(sample, column) + 1)
    table[slots] = rows
    return _core.Feature(_core.Operation.lookup, column, values=table)


def cross(sample: Sample, first: int, second: int, min_rows: int = 1) -> _core.Feature:
    """A level for each pair of two categories' levels that has at least `min_rows` rows."""
    keys = sample.slots(first) * (_level_count(sample, second) + 1) + sample.slots(second)
    pairs, rows = sample.tally(keys)
    return _core.Feature(
        _core.Operation.cross, first, second, pairs[rows >= min_rows].astype(float)
    )


def as_levels(sample: Sample, column: int, min_rows: int = 1) -> _core.Feature:
    """A level for each finite number that has at least `min_rows` rows."""
    numbers, rows = sample.tally(_finite(sample, column))
    return _core.Feature(_core.Operation.levels, column, values=numbers[rows >= min_rows])


def _under(sample: Sample, schema: _core.Schema) -> Sample:
    validation = None if sample.validation is None else _under(sample.validation, schema)
    return replace(sample, schema=schema, validation=validation)


def _varies(sample: Sample, part: _core.Feature) -> bool:
    least = _SUMMER_TIME if part.operation == _core.Operation.time_of_day else 0
    return _span(sample, sample.schema.position(part)) > least


def _finite(sample: Sample, column: int) -> Floats:
    values = sample.column(column)
    return values[np.isfinite(values)]


def _span(sample: Sample, column: int) -> float:
    """From the lowest value to the highest; negative if there is none."""
    lowest, highest = sample.team.extremes(_finite(sample, column))
    return highest - lowest


def _level_count(sample: Sample, column: int) -> int:
    return len(sample.schema.column(column).levels)
