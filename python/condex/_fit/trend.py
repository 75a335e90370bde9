"""The candidates that a blend gains when it will be asked about later rows.

A trend is a structural time series model (Harvey, 1989) written as a ridge regression: a slope that
runs on past the data, a level and seasons that wander as random walks, and the other columns.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.effects import (
    UNPENALIZED,
    Coefficients,
    Effects,
    Key,
    Ramp,
    bends,
    keep_monotone,
    linear_model,
    summed,
)
from condex._fit.features import with_features
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.linear import COLUMN_VARIANCE, MAX_COLUMNS, add_columns, finite_values
from condex._fit.sample import Sample
from condex._fit.series import Series, find_series
from condex._fit.stack import Stack
from condex._typing import Floats

# Guesses at variances, over that of the noise. Those of a walk are for the whole history.
_LEVEL_VARIANCE, _SEASON_VARIANCE, _DRIFT_VARIANCE = 10.0, 3.0, 1.0
# The level's knots part by this factor going back, from a share of the horizon to one of all times.
_KNOT_GROWTH, _KNOTS_PER_HORIZON, _MIN_KNOTS = 1.5, 10, 10
# Where a season may change its pace, as shares of the history.
_DRIFT_KNOTS = (0, 0.5, 0.8, 1)
# Halving the slope is the Theta method (Hyndman and Billah, 2003).
_DAMPING = 0.5
# The half-lives of the rows' weights in two more candidates, as shares of the history.
_HALF_LIVES = {"recent trend": 0.2, "latest trend": 0.05}
# A series gets more effects of its own while all their squares total less than this.
_MAX_OWN_VALUES = 2**22
_DAY = 86400.0
_MIN_CYCLES = 1.2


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


class _Part(NamedTuple):
    """The arguments of `Effects.add`, and whether they are a random walk in time."""

    ramps: Sequence[Ramp | None]
    variance: float
    by: int | None = None
    wanders: bool = False


def with_trends(
    candidates: dict[str, Learner],
    sample: Sample,
    problem: Problem,
    monotone: tuple[int, ...],
    trees: Learner | None,
    additive: bool = False,
) -> dict[str, Learner]:
    """The candidates, and trends if folds run forwards along a column.

    `trees` fit what a trend leaves. An `additive` trend lets no two columns interact, so a panel's
    series differ only in level.
    """
    time = problem.resampling.time
    if time is None and (time := _forward_column(sample, problem)) is None:
        return candidates
    taken = {time, sample.schema.exposure} - {None}
    keys = [j for j in _inputs(sample) if j not in taken and not (monotone and monotone[j])]
    series = None if additive else find_series(sample, time, keys)
    folds = problem.resampling.folds(sample, 1)
    trend = Trend(time, len(_distinct(folds[-1].held_out, time)) if folds else 1, series, monotone)
    trends: dict[str, Learner] = {"trend": trend}
    # In a panel, the largest series would choose the damping for all.
    if series is None:
        trends["damped trend"] = replace(trend, damping=_DAMPING)
    # With only time to go by, the others can but repeat the last level, and win a few periods by
    # luck. And only another column's effect needs recent rows to count more: the level wanders.
    if sample.schema.width > len(taken) + len(series.inputs if series else ()):
        trends |= {name: replace(trend, half_life=life) for name, life in _HALF_LIVES.items()}
    else:
        candidates = {}
    # Other learners err by the large series' units in the small ones too, where no loss notices.
    if series is not None and (scales := series.scales(sample)) and scales.are_far_apart():
        return trends
    return trends | candidates | ({"trend+trees": Stack(trend, trees)} if trees else {})


@dataclass(frozen=True, eq=False)
class Trend(Learner):
    enough_share = 1.0

    time: int
    # How many distinct times ahead it is judged.
    horizon: int
    series: Series | None
    monotone: tuple[int, ...]
    # The share of the slope that is lost beyond the data.
    damping: float = 0.0
    half_life: float = math.inf

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        times = _distinct(sample, self.time)
        sample = with_features(sample, self.series.features if self.series else ())
        parts: list[_Part] = []
        if len(times) > 1:
            sample, parts = self._time_parts(sample, times)
            sample = self._discounted(sample, times)
        series = None if self.series is None else self.series.category(sample.schema)
        scales = None if self.series is None else self.series.scales(sample)
        effects = Effects(sample.schema)
        for ramps, variance, by, wanders in parts:
            # A panel's series share each period's shocks, which a learnt walk would take for signal
            # and follow wildly. So all their rows count as those of one series.
            if wanders and series is not None:
                effects.add(ramps, variance * len(times) / len(sample), by, learnt=False)
            else:
                effects.add(ramps, variance, by)
        taken = {self.time, *(self.series.inputs if self.series else ())}
        columns = [j for j in _inputs(sample) if j not in taken]
        lines = add_columns(effects, sample, columns, self.monotone, many_levels=scales is None)
        if series is not None:
            _add_own(effects, series, [*parts, *(_Part([one], COLUMN_VARIANCE) for one in lines)])
        if scales is None:
            coefficients = effects.fit(sample, problem.jobs)
        else:
            coefficients = scales.undo(effects.fit(scales.apply(sample), problem.jobs))
        coefficients = keep_monotone(coefficients, self.monotone)
        if self.damping:
            coefficients = summed([*coefficients.items(), *self._damped(coefficients, times[-1])])
        return Fit(linear_model(coefficients, sample.schema, problem.head), self, None)

    def _time_parts(self, sample: Sample, times: Floats) -> tuple[Sample, list[_Part]]:
        """The effects of time, the most needed first, and the sample with the features they use."""
        first, last = times[[0, -1]].tolist()
        slope = Ramp(self.time, first, math.inf, (first + last) / 2, last - first)
        parts = [_Part([slope], UNPENALIZED)]
        if self.monotone and self.monotone[self.time]:
            return sample, parts
        level = _walk(self.time, _level_knots(times, self.horizon))
        parts.append(_Part(level, _LEVEL_VARIANCE, wanders=True))
        if sample.schema.kinds[self.time] != _core.ColumnKind.date:
            return sample, parts
        step = float(np.median(np.diff(times)))
        cycles = [c for c in (_DAILY, _WEEKLY, _YEARLY) if _repeats(c, step, last - first)]

        def derive(part: _core.Operation, as_levels: bool) -> int:
            nonlocal sample
            feature = _core.Feature(part, self.time, as_levels=as_levels)
            sample = with_features(sample, [feature])
            return sample.schema.position(feature)

        def curve(part: _core.Operation, count: int) -> list[Ramp]:
            column = derive(part, False)
            found = finite_values(sample, [column])
            return bends(column, found[column], count) if found else []

        seasons = {cycle: derive(cycle.part, True) for cycle in cycles}
        parts += [_Part([None], _SEASON_VARIANCE, season) for season in seasons.values()]
        for cycle in cycles:
            if cycle.finer is not None and step * cycle.bends < cycle.seconds:
                parts.append(_Part(curve(cycle.finer, cycle.bends), _SEASON_VARIANCE))
        if _DAILY in cycles and _WEEKLY in cycles:
            ramps = curve(_DAILY.part, _WEEKDAY_BENDS)
            parts.append(_Part(ramps, _SEASON_VARIANCE, seasons[_WEEKLY]))
        drift = _walk(self.time, np.unique(np.quantile(times, _DRIFT_KNOTS)))
        return sample, parts + [
            _Part(drift, _DRIFT_VARIANCE, by, wanders=True) for by in seasons.values()
        ]

    def _damped(self, coefficients: Coefficients, last: float) -> Iterator[tuple[Key, Floats]]:
        """Ramps that work against the slopes from the last time on."""
        for (ramp, categories), table in coefficients.items():
            if ramp is not None and ramp.highest == math.inf:
                yield (ramp._replace(lowest=last, centre=last), categories), -self.damping * table

    def _discounted(self, sample: Sample, times: Floats) -> Sample:
        if self.half_life == math.inf:
            return sample
        ages = (times[-1] - _core.coded_column(sample.data, self.time)) / (times[-1] - times[0])
        weights = np.zeros(sample.table.rows)
        weights[sample.rows] = sample.own_weights() * 0.5 ** (ages / self.half_life)
        return replace(sample, weights=weights)


def _repeats(cycle: _Cycle, step: float, span: float) -> bool:
    """Whether times this far apart see the cycle twice a turn, and for more than one turn."""
    return 1.9 * step < cycle.seconds < span / _MIN_CYCLES


def _level_knots(times: Floats, horizon: int) -> Floats:
    """They crowd towards the end, where the level matters most."""
    finest, widest = max(1, horizon // _KNOTS_PER_HORIZON), len(times) / _MIN_KNOTS
    ages = [0]
    while ages[-1] < len(times) - 1:
        ages.append(ages[-1] + max(finest, round(min(ages[-1] * (_KNOT_GROWTH - 1), widest))))
    return times[::-1][np.minimum(ages, len(times) - 1)][::-1]


def _walk(column: int, knots: Floats) -> list[Ramp]:
    """Ramps that are zero from the last knot on, and under one prior a random walk back from it."""
    root_span = math.sqrt(knots[-1] - knots[0])
    return [
        Ramp(column, low, high, high, math.sqrt(high - low) * root_span)
        for low, high in pairwise(knots.tolist())
    ]


def _add_own(effects: Effects, series: int, parts: list[_Part]) -> None:
    """Lets each series depart from the shared effects, by as much as the others do."""
    effects.add([None], _LEVEL_VARIANCE, within=series)
    room = max(2, math.isqrt(_MAX_OWN_VALUES // effects.levels(series)))
    for ramps, variance, by, _ in parts:
        if effects.width(series) + len(ramps) * effects.levels(by) <= room:
            effects.add(ramps, min(variance, _LEVEL_VARIANCE), by, series, by_level=True)


def _inputs(sample: Sample) -> range:
    return range(sample.schema.width if sample.schema.width <= MAX_COLUMNS else 0)


def _distinct(sample: Sample, column: int) -> Floats:
    return sample.distinct(_core.coded_column(sample.data, column))


def _forward_column(sample: Sample, problem: Problem) -> int | None:
    """The column in which each of the user's splits holds out later rows, a date if possible."""
    if not problem.resampling.splits:
        return None
    kinds, rows = sample.schema.kinds, sample.rows
    columns = [j for j in _inputs(sample) if kinds[j] != _core.ColumnKind.category]
    sides = [(train[rows], held_out[rows]) for train, held_out in problem.resampling.splits]

    def extremes(column: int) -> Iterator[tuple[float, float]]:
        values = _core.coded_column(sample.data, column)
        values = np.where(np.isfinite(values).all(), values, np.inf)
        for train, held_out in sides:
            yield values[train].max(initial=-np.inf), -values[held_out].min(initial=np.inf)

    ends = sample.team.maximum(np.array([list(extremes(j)) for j in columns]))
    counts = {
        j: len(_distinct(sample, j))
        for j, (latest, earliest) in zip(columns, (end.T for end in ends), strict=True)
        if (latest <= -earliest).all() and latest.max() < np.inf
    }
    ordered = [j for j in counts if counts[j] > len(sides)]
    return max(ordered, key=lambda j: (kinds[j] == _core.ColumnKind.date, counts[j]), default=None)
