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
    Curve,
    Effects,
    Key,
    Ramp,
    keep_monotone,
    linear_model,
    summed,
)
from condex._fit.features import with_features
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.linear import COLUMN_VARIANCE, MAX_COLUMNS, add_columns
from condex._fit.pilot import Size, with_jumps, without_outliers
from condex._fit.sample import Sample
from condex._fit.seasons import Seasons, find_seasons
from condex._fit.series import Series, find_series, residuals
from condex._fit.stack import Stack
from condex._typing import Floats

# Guesses at variances, over that of the noise. Those of a walk are for the whole history.
_LEVEL_VARIANCE, _SEASON_VARIANCE, _DRIFT_VARIANCE = 10.0, 3.0, 1.0
# Where seasons may grow with the level, the guess for the part of them that does not.
_FIXED_SEASON_VARIANCE = 0.3
# The level's knots part by this factor going back, from a share of the horizon to one of all times.
_KNOT_GROWTH, _KNOTS_PER_HORIZON, _MIN_KNOTS = 1.5, 10, 10
# Where a season may change its pace, as shares of the history.
_DRIFT_KNOTS = (0, 0.6, 1)
# A series that is never negative cannot keep falling, so beyond the data a fall loses this share.
_DAMPING = 0.5
# The half-lives of the rows' weights in two more candidates, as shares of the history.
_HALF_LIVES = {"recent trend": 0.2, "latest trend": 0.05}
# A series gets more effects of its own while all their squares total less than this.
_MAX_OWN_VALUES = 2**22


class _Part(NamedTuple):
    """The arguments of `Effects.add`, and whether they are a random walk in time."""

    curves: Sequence[Curve | Ramp | None]
    variance: float
    by: int | None = None
    wanders: bool = False


def with_trends(
    candidates: dict[str, Learner],
    sample: Sample,
    problem: Problem,
    time: int,
    monotone: tuple[int, ...],
    trees: Learner | None,
    additive: bool = False,
) -> dict[str, Learner]:
    """The candidates, and trends along the column `time`, in which the folds run forwards.

    `trees` fit what a trend leaves. An `additive` trend lets no two columns interact, so a panel's
    series differ only in level.
    """
    taken = {time, sample.schema.exposure} - {None}
    keys = [j for j in _inputs(sample) if j not in taken and not (monotone and monotone[j])]
    series = None if additive else find_series(sample, time, keys)
    folds = problem.resampling.folds(sample, 1)
    trend = Trend(time, len(_distinct(folds[-1].held_out, time)) if folds else 1, series, monotone)
    trends: dict[str, Learner] = {"trend": trend}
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
    half_life: float = math.inf

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        times, weights = _distinct(sample, self.time), sample.weights
        sample = with_features(sample, self.series.features if self.series else ())
        first, last = times[[0, -1]].tolist()
        slope = Ramp(self.time, first, math.inf, (first + last) / 2, last - first)
        mean = 0 if self.series else _positive_mean(sample)
        sample = self._discounted(sample, times)
        if first == last or (self.monotone and self.monotone[self.time]):
            parts = [_Part([slope], UNPENALIZED)] if first < last else []
            coefficients = self._solve(sample, parts, times, problem)
        else:
            seasons = find_seasons(sample, self.time, times)
            coefficients, sample = self._wandering(slope, seasons, mean, times, problem)
        coefficients = keep_monotone(coefficients, self.monotone)
        if mean and coefficients.get((slope, ()), 0) < 0:
            coefficients = summed([*coefficients.items(), *_damped(coefficients, last)])
        model = linear_model(coefficients, sample.schema, problem.head)
        has_outliers = self.half_life == math.inf and sample.weights is not weights
        return Fit(model, self, (sample, problem.scores(model, sample)) if has_outliers else None)

    def _wandering(
        self, slope: Ramp, seasons: Seasons, mean: float, times: Floats, problem: Problem
    ) -> tuple[Coefficients, Sample]:
        """With a level and seasons, and the sample as it was weighted for them.

        One series is fitted twice; `mean` is its `_positive_mean`.
        """
        sample, steps = seasons.sample, _walk(self.time, _level_knots(times, self.horizon))

        def solve(rows: Sample, steps: list[Ramp], size: Size | None = None) -> Coefficients:
            parts = _time_parts(slope, steps, seasons, times, size)
            return self._solve(rows, parts, times, problem)

        if self.series is not None:
            return solve(sample, steps), sample
        # A step that only the last time supports would pass an outlier there off as a jump.
        supported = [step for step in steps if step.lowest < times[-2]]
        pilot = solve(sample, supported)
        pilot.setdefault((steps[-1], ()), np.zeros(sample.loss.outputs))
        size = Size(slope, steps, pilot, times, mean) if mean else None
        if sample.loss.quadratic and sample.loss.outputs == 1:
            model = linear_model(pilot, sample.schema, problem.head)
            sample = without_outliers(sample, problem.scores(model, sample))
        return solve(sample, with_jumps(steps, pilot), size), sample

    def _solve(
        self, sample: Sample, parts: list[_Part], times: Floats, problem: Problem
    ) -> Coefficients:
        """Those of these effects of time, of the other columns and of each series."""
        series = None if self.series is None else self.series.category(sample.schema)
        scales = None if self.series is None else self.series.scales(sample)
        effects = Effects(sample.schema)
        for curves, variance, by, wanders in parts:
            # A panel's series share each period's shocks, which a learnt walk would take for signal
            # and follow wildly. So all their rows count as those of one series.
            if wanders and series is not None:
                effects.add(curves, variance * len(times) / len(sample), by, learnt=False)
            else:
                effects.add(curves, variance, by)
        taken = {self.time, *(self.series.inputs if self.series else ())}
        columns = [j for j in _inputs(sample) if j not in taken]
        lines = add_columns(effects, sample, columns, self.monotone, many_levels=scales is None)
        if series is not None:
            _add_own(effects, series, [*parts, *(_Part([one], COLUMN_VARIANCE) for one in lines)])
        if scales is None:
            return effects.fit(sample, problem.jobs)
        return scales.undo(effects.fit(scales.apply(sample), problem.jobs))

    def _discounted(self, sample: Sample, times: Floats) -> Sample:
        if self.half_life == math.inf or len(times) < 2:
            return sample
        ages = (times[-1] - sample.column(self.time)) / (times[-1] - times[0])
        weights = sample.scattered(sample.own_weights() * 0.5 ** (ages / self.half_life))
        return replace(sample, weights=weights)


def _time_parts(
    slope: Ramp, steps: list[Ramp], seasons: Seasons, times: Floats, size: Size | None = None
) -> list[_Part]:
    """The effects of time, the most needed first. Seasons are multiplied by a `size`."""
    drift = _walk(slope.column, np.unique(np.quantile(times, _DRIFT_KNOTS)))
    whole, *drifts = (ramp if size is None else size.times(ramp) for ramp in (None, *drift))
    return [
        _Part([slope], UNPENALIZED),
        _Part(steps, _LEVEL_VARIANCE, wanders=True),
        *(_Part([whole], _SEASON_VARIANCE, by) for by in seasons.categories),
        *(_Part([None], _FIXED_SEASON_VARIANCE, by) for by in seasons.categories if size),
        *(_Part(ramps, _SEASON_VARIANCE, by) for ramps, by in seasons.curves),
        *(_Part(drifts, _DRIFT_VARIANCE, by, wanders=True) for by in seasons.categories),
    ]


def _positive_mean(sample: Sample) -> float:
    """The mean of one target that is never negative, if scores are in its units; or else zero."""
    loss = sample.loss
    if loss.link != _core.Link.identity or loss.classifies or loss.outputs > 1:
        return 0
    targets = residuals(sample)
    total, negative = sample.team.sum(np.array([targets.sum(), (targets < 0).sum()]))
    return 0 if negative else float(total / len(sample))


def _damped(coefficients: Coefficients, last: float) -> Iterator[tuple[Key, Floats]]:
    """Ramps that work against the slopes from the last time on."""
    for (ramp, categories), table in coefficients.items():
        if ramp is not None and ramp.highest == math.inf:
            yield (ramp._replace(lowest=last, centre=last), categories), -_DAMPING * table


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
    for curves, variance, by, _ in parts:
        if effects.width(series) + len(curves) * effects.levels(by) <= room:
            effects.add(curves, min(variance, _LEVEL_VARIANCE), by, series, by_level=True)


def _inputs(sample: Sample) -> range:
    return range(sample.schema.width if sample.schema.width <= MAX_COLUMNS else 0)


def _distinct(sample: Sample, column: int) -> Floats:
    return sample.distinct(sample.column(column))
