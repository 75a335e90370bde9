"""Learns how a target varies about its mean, from rows that the mean's models did not see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.family import Outcomes, latent_spread
from condex._fit.learner import Problem, cross_fit, regression_head
from condex._fit.likelihood import SHIFT, SPREAD, Covariates, Effect, Fitted, Regression
from condex._fit.resampling import Fold
from condex._fit.sample import Sample
from condex._fit.trees import Trees
from condex._typing import Array, Floats, Indices

# Of the held-out rows, how many the likelihood reads.
_MAX_LIKELIHOOD_ROWS = 6000
_MIN_EFFECTIVE_ROWS = 20
# The mean's range is cut into this many parts, each with a slope of its own.
_BENDS = 4
# An input has no further effect in this share of the rows at each end, where few would set it.
_TRIMMED = 0.003
# Means that vary by less than this share of the residuals' spread are mostly noise, and the final
# model's lie elsewhere. Their effects shrink in proportion.
_TELLING_SPREAD = 0.5
# In forecasts a trend ties the mean to the period, so its effects are shrunk this many times more.
_FORECAST_SHRINKAGE = 4
# Signals are boosted only if there are this many rows to learn from, on this many folds.
_MIN_SIGNAL_ROWS, _SIGNAL_FOLDS = 150, 3
_SIGNAL_TREES = Trees(
    rounds=150, learning_rate=0.15, max_leaves=4, min_samples_leaf=20, max_bins=63, temperature=4.0
)
# Added to each absolute residual, as a share of their median: the gamma loss cannot take zero.
_SIZE_FLOOR = 0.05
# The spread grows as a power of the horizon: a priori as in a random walk, and at least so.
_USUAL_GROWTH, _MIN_GROWTH = 0.5, 0.15
# Positions among a distribution's inputs, as in cpp/model/distribution.hpp. Signals follow.
_RATE, _EXPOSURE, _HORIZON, _SIGNALS = range(4)


class HeldOut(NamedTuple):
    """Rows that a model of the mean did not see. The arrays are those of the whole team's rows."""

    sample: Sample
    outcomes: Outcomes
    # The means without what an offset adds to them.
    own_means: Floats
    # In the distribution's own unit, from the last time that the row's model had seen.
    horizons: Floats
    # The number of the user's split that held out each row. Random folds all have one number.
    splits: Indices

    def select(self, kept: Array) -> HeldOut:
        sample = self.sample.select(self.sample.rows[self.sample.own(kept)])
        outcomes, means = self.outcomes.select(kept), self.own_means[kept]
        return HeldOut(sample, outcomes, means, self.horizons[kept], self.splits[kept])

    def scaled(self, factors: Floats) -> HeldOut:
        """With the means multiplied."""
        outcomes = self.outcomes._replace(means=factors * self.outcomes.means)
        return self._replace(outcomes=outcomes, own_means=factors * self.own_means)

    def inputs(self, family: _core.Family, signals: Sequence[Floats]) -> Floats:
        exposures = self.outcomes.exposures
        rates = family.latent_rates(self.own_means, exposures)
        return np.column_stack([rates, np.log(exposures), np.log1p(self.horizons), *signals])


class Ramp(NamedTuple):
    """A covariate: one of the inputs, held within bounds, and then standardized."""

    input: int
    low: float
    high: float
    effect: Effect
    mean: float
    deviation: float

    def at(self, inputs: Floats) -> Floats:
        return (np.clip(inputs[:, self.input], self.low, self.high) - self.mean) / self.deviation


class Signal(NamedTuple):
    """Trees that tell what the mean does not: where the spread, or the chance of zero, differs."""

    model: _core.Model
    # For each held-out row, from trees that did not see it.
    scores: Floats


@dataclass(frozen=True)
class Shape:
    """A fitted distribution, but for its mean and its calibration."""

    fitted: Fitted
    ramps: Sequence[Ramp]
    signals: Sequence[Signal]

    @property
    def family(self) -> _core.Family:
        return self.fitted.regression.family

    @property
    def effective_rows(self) -> float:
        return float(self.fitted.regression.rows.weights.sum())

    def coefficients(self) -> Floats:
        """(1 + ramps) × parameters, for ramps that are not standardized."""
        standard = self.fitted.regression.coefficients
        slopes = standard[1:] / np.reshape([ramp.deviation for ramp in self.ramps], (-1, 1))
        means = np.reshape([ramp.mean for ramp in self.ramps], (-1, 1))
        return np.vstack([standard[0] - (means * slopes).sum(axis=0), slopes])

    def shift_line(self) -> tuple[float, float]:
        """The mean of the shift, and its slope along the latent rate."""
        shift, *slopes = self.fitted.regression.coefficients[:, SHIFT].tolist()
        pairs = zip(self.ramps, slopes, strict=True)
        return shift, sum(own / ramp.deviation for ramp, own in pairs if ramp.effect == Effect.MEAN)

    def with_coefficients(self, coefficients: Floats) -> Shape:
        regression = replace(self.fitted.regression, coefficients=coefficients)
        return replace(self, fitted=self.fitted._replace(regression=regression))

    def parameters(self, rows: HeldOut, signals: Sequence[Floats]) -> Floats:
        covariates = _covariates(self.ramps, rows.inputs(self.family, signals))
        return np.einsum("ij,jk", covariates.values, self.fitted.regression.coefficients)


class ShapeLearner:
    """Fits one component, then signals on what that leaves, and then more components."""

    def __init__(
        self, rows: HeldOut, family: _core.Family, shifts: Sequence[Effect], problem: Problem
    ) -> None:
        self.rows, self.family, self.shifts = rows, family, shifts
        self.problem = replace(problem, scoring=None, callback=None, cross_fits={})
        self.kept, self.outcomes = _thinned(rows.outcomes, problem.resampling.seed)
        self.telling_spread = _TELLING_SPREAD * latent_spread(family, self.outcomes)

    def fit(self) -> Shape:
        shape = self._fit([])
        # The rows of one group or period err together, and so say less than their number.
        if (repeats := shape.fitted.regression.design_effect(self.rows.splits[self.kept])) > 1:
            weights = self.outcomes.weights
            self.outcomes = self.outcomes._replace(
                weights=weights / max(1, min(repeats, weights.sum() / _MIN_EFFECTIVE_ROWS))
            )
            shape = self._fit([], shape)
        for learn in (self._zero_signal, self._spread_signal):
            if (signal := learn(shape)) is not None:
                informed = self._fit([*shape.signals, signal], shape)
                shape = informed if informed.fitted.beats(shape.fitted) else shape
        return _widening_ahead(replace(shape, fitted=shape.fitted.grown()))

    def about_shifted_means(self, shape: Shape, rows: HeldOut, slope: float) -> Shape:
        """Fits the shape again without its shift, which the means of these rows now include.

        Their logarithms were multiplied by `slope`, and tell as much as they did.
        """
        self.rows, self.shifts, self.telling_spread = rows, [], slope * self.telling_spread
        self.outcomes = self.outcomes._replace(means=rows.outcomes.means[self.kept])
        return _widening_ahead(self._fit(shape.signals, shape))

    def _fit(self, signals: Sequence[Signal], earlier: Shape | None = None) -> Shape:
        inputs = self.rows.inputs(self.family, [signal.scores for signal in signals])
        ramps = _ramps(inputs, self.telling_spread)
        covariates = _covariates(ramps, inputs[self.kept])
        start = Regression.start(
            self.family, self.outcomes, covariates, self.shifts, self.problem.jobs
        )
        for position, ramp in enumerate(ramps, 1):
            if ramp.effect == Effect.HORIZON:
                start.centres[position, SPREAD] = _USUAL_GROWTH * ramp.deviation
        if earlier is not None:
            start = start.resuming(earlier.fitted.regression)
        return Shape(start.maximize(), ramps, signals)

    def _spread_signal(self, shape: Shape) -> Signal | None:
        """For a normal, the likelihood's slope along the log spread is z² - 1. This learns |z|."""
        unguarded, outcomes = self.family.copy(), self.rows.outcomes
        unguarded.guard_width = 0
        rows = replace(shape.fitted.regression, family=unguarded, rows=outcomes)
        inputs = self.rows.inputs(self.family, [signal.scores for signal in shape.signals])
        slopes = replace(rows, covariates=_covariates(shape.ramps, inputs)).slopes(SPREAD)
        sizes = np.sqrt(np.maximum(slopes + 1, 0))
        useful = (outcomes.targets != 0) | (not self.family.support.has_zero)
        if np.count_nonzero(useful) < _MIN_SIGNAL_ROWS:
            return None
        # A lone outlier is no evidence of a wide distribution around it.
        usual, large = np.quantile(sizes[useful], [0.5, 0.99], method="lower")
        sizes = np.minimum(sizes, 3 * large) + _SIZE_FLOOR * (usual or 1)
        return self._boost(_core.Objective.regression("gamma"), sizes, None, useful)

    def _zero_signal(self, shape: Shape) -> Signal | None:
        outcomes = self.rows.outcomes
        zeros = outcomes.targets == 0
        if not self.family.support.has_zero or np.bincount(zeros, minlength=2).min() < (
            _MIN_SIGNAL_ROWS
        ):
            return None
        at_zero = outcomes._replace(targets=np.zeros(len(zeros)), events=np.ones(len(zeros), bool))
        parameters = shape.parameters(self.rows, [signal.scores for signal in shape.signals])
        logs = self.family.log_likelihoods(*at_zero[:4], parameters, 1)
        logs = np.clip(logs, -10, -1e-5)
        loss = _core.Objective.classification("log_loss", 2)
        return self._boost(loss, zeros * 1.0, logs - np.log(-np.expm1(logs)), np.ones_like(zeros))

    def _boost(
        self, loss: _core.Objective, targets: Floats, offsets: Floats | None, useful: Array
    ) -> Signal | None:
        """Trains on the `useful` rows, and scores all."""
        held = self.rows.sample

        def on_table(values: Floats) -> Floats:
            return held.scattered(held.own(values), elsewhere=1)  # Any loss takes a target of one.

        plain = replace(held, loss=loss, targets=on_table(targets), offsets=None)
        plain = replace(plain, weights=on_table(self.rows.outcomes.weights))
        sample = plain if offsets is None else replace(plain, offsets=on_table(offsets)[:, None])
        # A signal gives raw scores, whatever its loss.
        head = regression_head(_core.Objective.regression("squared_error"))
        resampling = replace(self.problem.resampling, count=None)
        problem = replace(self.problem, head=head, resampling=resampling)
        usable = on_table(useful) > 0

        def trained(rows: Sample) -> Sample:
            return rows.select(rows.rows[usable[rows.rows]])

        folds = resampling.folds(sample, len(sample), parts=_SIGNAL_FOLDS)
        cut = [Fold(trained(train), trained(held_out)) for train, held_out in folds]
        if not folds or min(len(rows) for fold in cut for rows in fold) == 0:
            return None
        whole = trained(sample)
        trial = cross_fit(_SIGNAL_TREES, whole, cut, problem)
        assert trial is not None
        model = trial.fit(whole, problem).model

        def scores_of(trees: _core.Model, rows: Sample) -> Floats:
            return problem.scores(trees, plain.select(rows.rows))[:, 0]

        # Forward splits never hold out the first rows, which then get the usual score.
        usual = held.whole(scores_of(model, held)).mean()
        scores = np.full(held.table.rows, usual)
        for fit, (_, rows) in zip(trial.fits, folds, strict=True):
            # A fold's level would tell of its own rows, by being that of all the others.
            own = scores_of(fit.model, rows)
            scores[rows.rows] += own - rows.whole(own).mean()
        return Signal(model, held.whole(scores[held.rows]))


def _thinned(rows: Outcomes, seed: int) -> tuple[Indices, Outcomes]:
    """Few enough rows for the likelihood, with weights that total their effective number.

    A row's chance grows with its error, so rare claims and the tails are all kept.
    """
    errors = np.abs(rows.targets - rows.means)
    chances = np.ones(len(errors))
    if len(errors) > _MAX_LIKELIHOOD_ROWS:
        shares = 1 + errors / (errors.mean() or 1)
        chances = np.minimum(shares * _MAX_LIKELIHOOD_ROWS / shares.sum(), 1)
    kept = np.flatnonzero(np.random.default_rng([seed, 2]).random(len(errors)) < chances)
    weights = rows.weights[kept] / chances[kept]
    weights *= weights.sum() / np.square(weights).sum()
    return kept, rows.select(kept)._replace(weights=weights)


def _ramps(inputs: Floats, min_rate_deviation: float) -> list[Ramp]:
    """Those that vary. Only the horizon has an effect beyond the values that the rows have."""
    lows, highs = np.quantile(inputs, [_TRIMMED, 1 - _TRIMMED], axis=0)
    knots = np.unique(
        np.quantile(inputs[:, _RATE], np.linspace(_TRIMMED, 1 - _TRIMMED, _BENDS + 1))
    )
    spans = [
        (_RATE, lows[_RATE], highs[_RATE], Effect.MEAN),
        *((_RATE, *part, Effect.BEND) for part in pairwise(knots)),
        (_EXPOSURE, lows[_EXPOSURE], highs[_EXPOSURE], Effect.EXPOSURE),
        (_HORIZON, 0, math.log(1e6), Effect.HORIZON),
        *((j, lows[j], highs[j], Effect.SIGNAL) for j in range(_SIGNALS, inputs.shape[1])),
    ]
    ramps = []
    for j, low, high, effect in spans:
        values = np.clip(inputs[:, j], low, high)
        if np.ptp(values) > 1e-9 * np.abs(values).max():
            deviation = _deviation(values)
            if j == _RATE:
                deviation *= math.hypot(
                    1, min_rate_deviation / _deviation(np.clip(inputs[:, j], lows[j], highs[j]))
                )
                deviation *= _FORECAST_SHRINKAGE if highs[_HORIZON] > 0 else 1
            ramps.append(Ramp(j, float(low), float(high), effect, values.mean(), deviation))
    return ramps


def _deviation(values: Floats) -> float:
    """The standard deviation, which no scale overflows."""
    width = np.ptp(values)
    return float(width * (values / width).std())


def _covariates(ramps: Sequence[Ramp], inputs: Floats) -> Covariates:
    values = np.column_stack([np.ones(len(inputs)), *(ramp.at(inputs) for ramp in ramps)])
    return Covariates(values, [Effect.CONSTANT, *(ramp.effect for ramp in ramps)])


def _widening_ahead(shape: Shape) -> Shape:
    """A few periods can make it seem that later is surer."""
    coefficients = shape.fitted.regression.coefficients.copy()
    for position, ramp in enumerate(shape.ramps, 1):
        if ramp.effect == Effect.HORIZON:
            floor = _MIN_GROWTH * ramp.deviation
            coefficients[position, SPREAD] = max(coefficients[position, SPREAD], floor)
    return shape.with_coefficients(coefficients)
