"""What a first fit of one series tells the second: its size, its jumps and its outliers.

The last two are a step of the EM algorithm for Student's t (Lange, Little and Taylor, 1989).
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from condex._fit.effects import Coefficients, Curve, Ramp
from condex._fit.sample import Sample
from condex._typing import Floats

# The degrees of freedom of the level's steps, and of the noise.
_STEP_TAILS, _NOISE_TAILS = 2, 4
# Seasons shrink with the level down to this share of their mean size.
_MIN_SIZE = 0.2


def with_jumps(steps: list[Ramp], pilot: Coefficients) -> list[Ramp]:
    """A step that was large may be larger, so that one jump bends neither slope nor neighbours."""
    squares = np.array([np.square(pilot[step, ()]).mean() for step in steps])
    factors = np.sqrt(_precisions(squares / (squares.mean() or 1), _STEP_TAILS)).tolist()
    return [step._replace(scale=step.scale * k) for step, k in zip(steps, factors, strict=True)]


def without_outliers(sample: Sample, scores: Floats) -> Sample:
    """Rows far from their scores count less, unless that moves the mean by a standard error.

    It would where the noise is skewed, as in rare sales, and then the far rows are no mistakes.
    """
    weights = sample.own_weights()

    def mean(values: Floats) -> float:
        total, count = sample.team.sum(np.array([(weights * values).sum(), weights.sum()]))
        return float(total / count)

    errors = sample.targets.ravel()[sample.rows] - scores.ravel()
    errors = errors / (math.sqrt(mean(errors**2)) or 1)
    precisions = _precisions(errors**2, _NOISE_TAILS)
    precisions /= mean(precisions)
    if abs(mean((precisions - 1) * errors)) * math.sqrt(len(sample)) > 1:
        return sample
    return replace(sample, weights=sample.scattered(weights * precisions))


def _precisions(squares: Floats, degrees_of_freedom: int) -> Floats:
    return (degrees_of_freedom + 1) / (degrees_of_freedom + squares)


class Size:
    """A positive series' level over its mean, by which its seasons may be multiplied."""

    def __init__(
        self, slope: Ramp, steps: list[Ramp], pilot: Coefficients, times: Floats, mean: float
    ) -> None:
        def level(at: Floats) -> Floats:
            total: Floats = np.sum([pilot[ramp, ()] * ramp.at(at) for ramp in (slope, *steps)], 0)
            return total / mean

        self._column = slope.column
        self._knots = np.array([steps[0].lowest, *(step.highest for step in steps)])
        self._values = np.maximum(1 + level(self._knots) - level(times).mean(), _MIN_SIZE)
        self._growth = max(0.0, pilot[slope, ()].item() / slope.scale / mean)

    def times(self, ramp: Ramp | None) -> Curve:
        """The product with a ramp in time that ends with the data, exact at the level's knots."""
        values = self._values if ramp is None else self._values * ramp.at(self._knots)
        knots, last = self._knots.tolist(), float(self._knots[-1])
        curve: Curve = {None: values[-1]}
        for (low, high), rise in zip(pairwise(knots), np.diff(values), strict=True):
            curve[Ramp(self._column, low, high, high, high - low)] = rise
        curve[Ramp(self._column, last, math.inf, last, 1)] = self._growth if ramp is None else 0
        return {part: weight for part, weight in curve.items() if weight}
