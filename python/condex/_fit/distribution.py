"""Fits a conditional distribution: its mean, then its shape on rows that the mean did not see."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.blend import HELD_OUT_ROWS, Blend, blending_folds
from condex._fit.censoring import as_counts, log_exposures
from condex._fit.distribution_shape import HeldOut, Shape, ShapeLearner
from condex._fit.family import Outcomes, family_of, support_of
from condex._fit.learner import (
    Learner,
    Problem,
    balancing_shift,
    cross_fit,
    regression_head,
    shifted,
)
from condex._fit.likelihood import Effect
from condex._fit.resampling import Fold
from condex._fit.sample import Sample
from condex._fit.trees import Trees
from condex._typing import Array, Floats, Indices

_MIN_ROWS = 40
# Enough rows are held out to have this many, and this many claims or events if there are as many.
_ENOUGH_ROWS, _ENOUGH_EVENTS = 2 * HELD_OUT_ROWS, 500
_MAX_ROWS = 100_000
# With fewer parts, a fold's trees would err much more than the final ones. With the most, they have
# nearly all the rows, and are the final ones.
_MIN_TREE_PARTS, _MAX_TREE_PARTS = 3, 30
# Floating-point numbers far above this are all whole.
_MAX_WHOLE = 2.0**40
_MAX_CALIBRATION_VALUES = 1024
# What may move the distribution's mean from the estimator's. For counts the latent rate includes
# the exposure, whose own shift then takes it out again.
_CENSORED_SHIFTS = [Effect.CONSTANT, Effect.MEAN, Effect.EXPOSURE]
_ROBUST_SHIFTS = [Effect.CONSTANT, Effect.MEAN, Effect.BEND, Effect.SIGNAL]
# Where most rows outlast the study, their mean is a guess. It must still fall as the risk rises.
_MIN_RISK_SLOPE = 0.05


class Horizon(NamedTuple):
    """How far ahead a row is, as in cpp/model/distribution.hpp."""

    column: int
    last: float
    unit: float


@dataclass(frozen=True)
class DistributionLearner:
    # Gives the learner of the mean, for the sample that it is to be fitted on.
    mean_learner: Callable[[Sample, Problem], Learner]
    # Whether the mean's loss is one for counts or claims, which may be zero.
    allows_zero: bool

    def fit(self, sample: Sample, problem: Problem) -> _core.Model:
        """Two outputs are a censored target and its event. A validation set only calibrates."""
        if len(sample) < _MIN_ROWS:
            raise ValueError(
                f"a distribution needs {_MIN_ROWS} rows that are not copies, "
                f"but X has {len(sample)} sample(s)"
            )
        validation, sample = sample.validation, replace(sample, validation=None)
        censored = sample.loss.outputs == 2
        support = self._support(sample, problem)
        mean, folds, scores = self._fit_mean(sample, problem, censored)
        horizon, horizons = _horizons(sample, folds, problem)
        numbers = np.zeros(sample.table.rows, np.intp)
        for number, fold in enumerate(folds):
            numbers[fold.held_out.rows] = number
        held, link = _held_out(sample, folds, problem.resampling.seed), mean.head.link
        rows = _observed(held, link, scores[held.rows], horizons[held.rows], numbers[held.rows])
        if not problem.resampling.splits:
            rows = _pooled(rows, link)
        shifts = _CENSORED_SHIFTS if censored else []
        if sample.loss.robust:
            shifts, rows = _ROBUST_SHIFTS, rows.select(~_are_mistakes(rows.outcomes))
        family = family_of(support, rows.outcomes, _is_exposed(sample, problem))
        if censored:
            family.min_rate = 0
        learner = ShapeLearner(rows, family, shifts, problem)
        shape = learner.fit()
        signals, count = [signal.scores for signal in shape.signals], shape.effective_rows
        if censored:
            mean, shape = _shifted_into_mean(mean, shape, learner)
            rows = learner.rows
        if validation is not None:
            rows, signals = _validation_rows(validation, mean, shape, horizon, problem)
            count = len(validation)
        return _core.with_distribution(
            mean,
            sample.data,
            shape.family,
            [signal.model for signal in shape.signals],
            [ramp[:3] for ramp in shape.ramps],
            shape.coefficients(),
            horizon,
            _calibration(shape, rows, signals, count, problem),
            problem.jobs,
        )

    def _support(self, sample: Sample, problem: Problem) -> _core.Support:
        link = problem.head.link
        targets, events = _targets(sample, link)
        # A row that is censored at zero does not show that zero can occur.
        known = targets[events | (targets != 0)]
        lowest, highest = sample.team.extremes(known)
        has_fractions = any(sample.team.share((known % 1).any()))
        exposed = _is_exposed(sample, problem)
        return support_of(
            lowest,
            highest,
            whole=not has_fractions and max(-lowest, highest) < _MAX_WHOLE,
            scaled=exposed or link == _core.Link.log,
            moved=problem.head.needs_offset and link != _core.Link.log,
            allows_zero=self.allows_zero or exposed,
        )

    def _fit_mean(
        self, sample: Sample, problem: Problem, censored: bool
    ) -> tuple[_core.Model, list[Fold], Floats]:
        """Also its folds, and for each row of the table the score from the last that held it out.

        For a censored target, the mean is a first guess: in inverse proportion to the risk.
        """
        observed, needs_offset = sample, problem.head.needs_offset
        if censored:
            sample, problem = as_counts(sample, problem)
        events = sample.team.sum(np.array([np.count_nonzero(sample.targets[sample.rows])]))[0]
        if events == 1 and sample.loss.link == _core.Link.log:
            what = "events" if censored else "targets that are not zero"
            raise ValueError(f"a distribution needs at least two {what}, but there is one")
        wanted = max(_ENOUGH_ROWS, math.ceil(_ENOUGH_EVENTS * len(sample) / max(events, 1)))
        learner = self.mean_learner(sample, problem)
        folds = _folds(learner, sample, problem, wanted)
        if sample.can_be_fitted() and sum(len(rows) for _, rows in folds) < _MIN_ROWS // 2:
            raise ValueError(f"a distribution needs cv to hold out at least {_MIN_ROWS // 2} rows")
        if isinstance(learner, Blend):
            blend = learner.fit(sample, problem, folds)
            mean, held_out = blend.model, blend.held_out_scores
        else:
            # Without folds there is no positive target, which the learner will report.
            trial = cross_fit(learner, sample, folds, problem) if folds else None
            mean = (trial or learner).fit(sample, problem).model
            assert trial is not None
            held_out = np.concatenate(trial.scores)
        shift = balancing_shift(mean, sample, problem)
        mean, scores = shifted(mean, shift), np.zeros(sample.table.rows)
        scores[np.concatenate([rows.rows for _, rows in folds])] = (held_out + shift)[:, 0]
        if censored:
            assert sample.offsets is not None
            offsets = log_exposures(observed)
            times = observed.targets[:, 0] / np.exp(offsets)
            total_time = sample.whole(times[sample.rows]).sum()
            risks = scores - sample.offsets[:, 0]
            level = math.log(total_time / events or 1) + _held_out_mean(risks, folds)
            head = regression_head(sample.loss, needs_offset)
            mean, scores = _rescaled(mean, -1, level, head), level - risks + offsets
        return mean, folds, scores


def _folds(learner: Learner, sample: Sample, problem: Problem, rows: int) -> list[Fold]:
    """Trees reuse nothing from fold to fold, so they get the fewest that hold out these `rows`."""
    if not isinstance(learner, Trees) or problem.resampling.splits:
        return blending_folds(sample, problem, rows)
    parts = min(max(len(sample) // rows, _MIN_TREE_PARTS), _MAX_TREE_PARTS)
    return problem.resampling.folds(sample, rows, parts=parts)


def _is_exposed(sample: Sample, problem: Problem) -> bool:
    """Under a log link, an offset is a log exposure."""
    by_offset = problem.head.needs_offset and problem.head.link == _core.Link.log
    return by_offset or sample.schema.exposure is not None


def _rescaled(model: _core.Model, slope: float, intercept: float, head: _core.Head) -> _core.Model:
    scaled = _core.Model.combine([model], [slope], head)
    return scaled.with_intercept(scaled.intercept + intercept)


def _shifted_into_mean(
    mean: _core.Model, shape: Shape, learner: ShapeLearner
) -> tuple[_core.Model, Shape]:
    """Moves the shape's shift, which is a line in the log rate, into the model of the mean."""
    rows, (shift, slope) = learner.rows, shape.shift_line()
    slope = max(1 + slope, _MIN_RISK_SLOPE)
    logs = np.log(rows.own_means / rows.outcomes.exposures)
    intercept = shift - (slope - 1) * logs.mean()
    rows = rows.scaled(np.exp((slope - 1) * logs + intercept))
    shape = learner.about_shifted_means(shape, rows, slope)
    return _rescaled(mean, slope, intercept, mean.head), shape


def _held_out_mean(values: Floats, folds: list[Fold]) -> float:
    return float(np.concatenate([rows.whole(values[rows.rows]) for _, rows in folds]).mean())


def _held_out(sample: Sample, folds: list[Fold], seed: int) -> Sample:
    held = sample.select(np.unique(np.concatenate([rows.rows for _, rows in folds])))
    if len(held) <= _MAX_ROWS:
        return held
    places = np.random.default_rng([seed, 0]).permutation(len(held))
    return held.select(held.rows[held.own(places < _MAX_ROWS)])


def _exposures(sample: Sample) -> Floats:
    if sample.schema.exposure is None:
        return np.ones(len(sample.rows))
    return _core.exposures(sample.table, sample.schema)[sample.rows]


def _targets(sample: Sample, link: _core.Link) -> tuple[Floats, Array]:
    """The targets of the rows that are here, as the user gave them, and their events."""
    targets, *events = sample.own_targets().T
    if link != _core.Link.log and sample.schema.exposure is not None:
        # The mean was fitted to rates, and dividing may have cost a whole number its last bit.
        targets = targets * _exposures(sample)
        targets = np.where(np.isclose(targets, targets.round(), 1e-14, 0), targets.round(), targets)
    return targets, events[0] > 0 if events else np.ones(len(targets), bool)


def _observed(
    sample: Sample, link: _core.Link, scores: Floats, horizons: Floats, splits: Indices
) -> HeldOut:
    """From the scores, horizons and splits of the rows that are here."""
    scores, weights = scores.ravel(), sample.own_weights()
    offsets = np.zeros(len(scores)) if sample.offsets is None else sample.offsets[sample.rows, 0]
    if link == _core.Link.log:
        exposures, means = np.exp(offsets), np.exp(scores)
        own_means = means
    else:
        exposures = _exposures(sample)
        means, own_means = exposures * scores, exposures * (scores - offsets)
        weights = weights / exposures
    outcomes = Outcomes(*map(sample.whole, (means, exposures, *_targets(sample, link), weights)))
    return HeldOut(sample, outcomes, *map(sample.whole, (own_means, horizons, splits)))


def _pooled(rows: HeldOut, link: _core.Link) -> HeldOut:
    """Random folds as one, whose own means no longer differ in level from fold to fold.

    A fold's level is that of the other folds' targets, and so would tell of its own.
    """
    rates = rows.own_means / rows.outcomes.exposures
    rates = np.log(rates) if link == _core.Link.log else rates
    levels = np.bincount(rows.splits, rates) / np.bincount(rows.splits).clip(1)
    rates = rates - levels[rows.splits] + rates.mean()
    rates = np.exp(rates) if link == _core.Link.log else rates
    return rows._replace(own_means=rates * rows.outcomes.exposures, splits=0 * rows.splits)


def _validation_rows(
    sample: Sample, mean: _core.Model, shape: Shape, horizon: Horizon | None, problem: Problem
) -> tuple[HeldOut, list[Floats]]:
    """Also their signals' scores."""
    loss, splits = _core.Objective.regression("squared_error"), np.zeros(len(sample.rows), np.intp)
    offsets = None if sample.offsets is None else sample.offsets[:, :1].copy()
    plain = replace(sample, loss=loss, targets=np.zeros(sample.table.rows), offsets=offsets)
    scores = problem.scores(mean, plain)
    plain = replace(plain, offsets=None)
    return (
        _observed(sample, mean.head.link, scores, _ahead(sample, horizon), splits),
        [plain.whole(problem.scores(signal.model, plain)[:, 0]) for signal in shape.signals],
    )


def _are_mistakes(rows: Outcomes) -> Array:
    """A robust loss says so of the few rows that are far beyond all others."""
    errors = np.abs(rows.targets - rows.means)
    return errors > 10 * (np.quantile(errors, 0.98, method="lower") or np.inf)


def _horizons(sample: Sample, folds: list[Fold], problem: Problem) -> tuple[Horizon | None, Floats]:
    """Also how far each held-out row of the table is ahead of its fold's training rows."""
    ahead = np.zeros(sample.table.rows)
    if (column := problem.resampling.forward_column(sample)) is None:
        return None, ahead

    def last(rows: Sample) -> float:
        times = rows.column(column)
        return rows.team.extremes(times[np.isfinite(times)])[1]

    for train, held_out in folds:
        ahead[held_out.rows] = _ahead(held_out, Horizon(column, last(train), 1))
    # The spread grows most quickly over the first part of the horizons that were tried.
    unit = _held_out_mean(ahead, folds) / 2
    return (Horizon(column, last(sample), unit), ahead / unit) if unit > 0 else (None, ahead)


def _ahead(sample: Sample, horizon: Horizon | None) -> Floats:
    if horizon is None:
        return np.zeros(len(sample.rows))
    times = sample.column(horizon.column)
    ahead: Floats = np.nan_to_num((times - horizon.last) / horizon.unit, posinf=0).clip(0)
    return ahead


def _calibration(
    shape: Shape, rows: HeldOut, signals: list[Floats], count: float, problem: Problem
) -> Floats:
    """How far out the rows lie, each as the least coverage of a central interval that holds it.

    A point mass or a censored target has a range of levels, and takes one at random. There is
    one value for each of `count` independent rows, so that few of them give cautious intervals.
    """
    outcomes, parameters = rows.outcomes, shape.parameters(rows, signals)
    below, through = shape.family.levels(*outcomes[:3], parameters, problem.jobs).T
    low, high = np.where(outcomes.events, below, through), np.where(outcomes.events, through, 1)
    shares = np.random.default_rng([problem.resampling.seed, 1]).random(len(low))
    distances = np.minimum(np.abs(2 * (low + shares * (high - low)) - 1), 1)
    # Equal steps of weight, so that the model need not keep the weights.
    count = min(round(count), _MAX_CALIBRATION_VALUES)
    steps = (np.arange(count) + 0.5) / count
    found = np.quantile(distances, steps, weights=outcomes.weights, method="inverted_cdf")
    # An exact target lies at its median, and its interval must not close up to less than rounding.
    floored: Floats = np.maximum(found, steps / 10)
    return floored
