"""The cycles in a time column: the calendar's in dates, and the targets' own in numbers."""

import math
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.effects import Ramp, bends
from condex._fit.features import with_features
from condex._fit.linear import finite_values
from condex._fit.sample import Sample
from condex._typing import Floats, Indices

_DAY = 86400.0
_MIN_CYCLES = 1.2
# A number's cycle is sought in this many of its latest values. It must turn so often in them, and
# may be as long as the hours of a week.
_SEARCHED_TIMES, _MIN_TURNS, _MAX_PERIOD = 2048, 2.5, 168


class _Cycle(NamedTuple):
    seconds: float
    part: _core.Operation
    # Where several times share a level of the part, a curve in this finer one joins it.
    finer: _core.Operation | None = None
    bends: int = 0


_DAILY = _Cycle(_DAY, _core.Operation.time_of_day, _core.Operation.time_of_day, 24)
_WEEKLY = _Cycle(7 * _DAY, _core.Operation.weekday)
_YEARLY = _Cycle(365 * _DAY, _core.Operation.month, _core.Operation.day_of_year, 36)
# The bends of each weekday's own curve through the day.
_WEEKDAY_BENDS = 12


class Seasons(NamedTuple):
    # The sample with the features that the rest refer to.
    sample: Sample
    # For each cycle, the column whose levels are its seasons.
    categories: list[int]
    # Finer curves, each with the category whose levels have one apiece, if there is one.
    curves: list[tuple[list[Ramp], int | None]]


def find_seasons(sample: Sample, time: int, times: Floats) -> Seasons:
    """`times` are the column's distinct values, of which there are at least two."""
    if sample.schema.kinds[time] == _core.ColumnKind.date:
        return _of_calendar(sample, time, times)
    if (phase := _phase(sample, time, times[-_SEARCHED_TIMES:])) is None:
        return Seasons(sample, [], [])
    sample = with_features(sample, [phase])
    return Seasons(sample, [sample.schema.position(phase)], [])


def _of_calendar(sample: Sample, time: int, times: Floats) -> Seasons:
    step, span = float(np.median(np.diff(times))), times[-1] - times[0]
    # The times must see a cycle twice a turn, and for more than one turn.
    cycles = [c for c in (_DAILY, _WEEKLY, _YEARLY) if 1.9 * step < c.seconds < span / _MIN_CYCLES]

    def derive(part: _core.Operation, as_levels: bool) -> int:
        nonlocal sample
        feature = _core.Feature(part, time, as_levels=as_levels)
        sample = with_features(sample, [feature])
        return sample.schema.position(feature)

    def curve(part: _core.Operation, count: int) -> list[Ramp]:
        column = derive(part, False)
        found = finite_values(sample, [column])
        return bends(column, found[column], count) if found else []

    categories = {cycle: derive(cycle.part, True) for cycle in cycles}
    curves: list[tuple[list[Ramp], int | None]] = [
        (curve(cycle.finer, cycle.bends), None)
        for cycle in cycles
        if cycle.finer is not None and step * cycle.bends < cycle.seconds
    ]
    if _DAILY in cycles and _WEEKLY in cycles:
        curves.append((curve(_DAILY.part, _WEEKDAY_BENDS), categories[_WEEKLY]))
    return Seasons(sample, list(categories.values()), curves)


def _phase(sample: Sample, time: int, times: Floats) -> _core.Feature | None:
    """The cycle of a whole number of steps that best explains the mean target at each time."""
    gaps = np.diff(times)
    step = float(gaps[gaps < 1.5 * np.median(gaps)].mean())
    steps = np.floor((times - times[-1]) / step + 0.5)
    periods = range(1, 1 + int(min(_MAX_PERIOD, len(times) / _MIN_TURNS)))
    means = _mean_targets(sample, time, times)
    if len(periods) < 2 or not np.ptp(means):
        return None
    means = (means - means.mean()) / np.ptp(means)
    period = min(periods, key=lambda p: _bic(means, steps, (steps % p).astype(np.intp)))
    values = np.array([times[-1], step, period])
    return _core.Feature(_core.Operation.phase, time, values=values) if period > 1 else None


def _mean_targets(sample: Sample, time: int, times: Floats) -> Floats:
    own = sample.column(time)
    recent = own >= times[0]
    targets = sample.own_targets()[:, 0]
    slots, weights = np.searchsorted(times, own[recent]), sample.own_weights()[recent]
    sums = [np.bincount(slots, part, len(times)) for part in (weights * targets[recent], weights)]
    totals, counts = sample.team.sum(np.array(sums, np.float64))
    means: Floats = totals / counts
    return means


def _bic(values: Floats, steps: Floats, phases: Indices) -> float:
    """Of a line, a mean for each phase, and errors that each carry a share of the one before."""
    counts = np.bincount(phases)

    def without_means(column: Floats) -> Floats:
        rest: Floats = column - np.bincount(phases, column)[phases] / counts[phases]
        return rest

    def unexplained(column: Floats, by: Floats) -> Floats:
        rest: Floats = column - by * (column * by).sum() / (np.square(by).sum() or 1)
        return rest

    errors = unexplained(without_means(values), without_means(steps))
    # The floor keeps rounding from choosing among exact fits.
    variance = np.square(unexplained(errors[1:], errors[:-1])).mean() + 1e-20
    return len(values) * math.log(variance) + np.count_nonzero(counts) * math.log(len(values))
