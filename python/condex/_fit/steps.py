"""Finds where the target jumps along a column, so that a kernel model need only fit the rest.

A smooth model rings around a jump, and trees place it only to within one of their bins.
"""

from dataclasses import replace

import numpy as np

from condex import _core
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.sample import Sample
from condex._fit.trees import Trees
from condex._typing import Array, Floats, Indices

_MAX_STEPS, _MAX_COLUMNS = 8, 64
_MAX_VALUES = 2_000_000
# The rows on each side of a jump that tell its height.
_NARROWEST_SIDE, _WIDEST_SIDE = 12, 48
# On those rows, a line must leave this many times the squared error that a step does.
_SHARPNESS = 3.0
# Another column whose correlation with the step is above this may be its real cause.
_CONFOUNDING = 0.7
# So few rows have a bin each, which makes the threshold exact.
_STUMP = Trees(
    rounds=1,
    learning_rate=1.0,
    max_leaves=2,
    min_samples_leaf=_NARROWEST_SIDE // 2,
    max_bins=255,
    l2=0.0,
    subsample=1.0,
    max_features=1.0,
)


class Steps(Learner):
    """A stump for each clear jump in one output without a link. There may be none."""

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        schema, quiet = sample.schema, replace(problem, jobs=1, callback=None)
        models = [_core.Model.constant(schema, problem.head, np.zeros(1))]
        if (rows := min(len(sample), _MAX_VALUES // schema.width)) >= 4 * _NARROWEST_SIDE:
            data = sample.data.sample(rows)
            inputs, y = _core.coded_columns(data, range(schema.width)), data.residuals()
            side = int(np.clip(rows // 200, _NARROWEST_SIDE, _WIDEST_SIDE))
            numbers = np.setdiff1d(np.arange(schema.width), list(schema.levels))
            orders = np.argsort(inputs[numbers], kind="stable")
            heights = _heights((y - np.median(y))[orders], side)
            highest = np.argsort(-heights.max(axis=1), kind="stable")[:_MAX_COLUMNS]
            windows = [
                np.sort(window)
                for k, column in zip(highest, numbers[highest], strict=True)
                for window in _jumps(inputs[column], y, orders[k], heights[k], side)
                if not _is_confounded(np.delete(inputs[:, window].T, column, axis=1))
            ]
            models += [_STUMP.boost(data.select(w), quiet).model for w in windows[:_MAX_STEPS]]
        return Fit(_core.Model.combine(models, np.ones(len(models)), problem.head), self, None)


def _heights(ordered: Floats, side: int) -> Floats:
    """Columns × runs of rows: how far the sums of its two sides differ."""
    sums = np.cumulative_sum(ordered, axis=1, include_initial=True)
    heights: Floats = np.abs(sums[:, 2 * side :] - 2 * sums[:, side:-side] + sums[:, : -2 * side])
    return heights


def _jumps(x: Floats, y: Floats, order: Indices, heights: Floats, side: int) -> list[Indices]:
    """For each of the highest jumps, the rows around it in the `order` of x."""
    if (runs := np.count_nonzero(~np.isnan(x)) - 2 * side + 1) <= 0:
        return []
    heights = heights[:runs].copy()
    found = []
    for _ in range(_MAX_STEPS):
        start = int(heights.argmax())
        window = order[start : start + 2 * side]
        if heights[start] == 0 or not _is_step(x[window], y[window]):
            break
        found.append(window)
        heights[max(0, start - 2 * side) : start + 2 * side] = 0
    return found


def _is_step(x: Floats, y: Floats) -> bool:
    """Whether y steps halfway. With few distinct x, there is no telling that from a slope."""
    side = len(x) // 2
    if len(np.unique(x)) < side or x[side - 1] == x[side]:
        return False
    left_by_step = 1 - _correlations(np.arange(len(x)) >= side, y[:, None])[0] ** 2
    # Across a gap in x, a line in x itself does what a step does.
    left_by_line = 1 - np.nanmax(_correlations(y, np.c_[np.arange(len(x)), x]) ** 2, initial=0)
    return bool(_SHARPNESS * left_by_step < left_by_line)


def _is_confounded(others: Floats) -> bool:
    """Whether one of these columns also tells the two halves of the rows apart."""
    second_half = np.arange(len(others)) >= len(others) // 2
    return bool((np.abs(_correlations(second_half, others)) > _CONFOUNDING).any())


def _correlations(values: Array, columns: Floats) -> Floats:
    """NaN for a column that is constant or not finite."""
    with np.errstate(all="ignore"):
        a, b = values - values.mean(), columns - columns.mean(axis=0)
        result: Floats = (a[:, None] * b).mean(axis=0) / (a.std() * b.std(axis=0))
    return result
