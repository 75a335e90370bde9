"""Weighted measures of error. Arrays have shape (rows, outputs), and weights (rows,)."""

from typing import Any

import numpy as np

from condex import _core
from condex._typing import Array, Floats


def effective_rows(weights: Floats) -> float:
    """How many rows of equal weight would give as precise a mean (Kish)."""
    return float(1 / np.square(weights / weights.sum()).sum())


def root_mean_square(values: Floats, weights: Floats) -> Any:
    """Of each output. It does not overflow or underflow where the squares would."""
    values = values * np.sqrt(weights / weights.sum())[:, None]
    largest = np.abs(values).max(axis=0)
    return largest * np.sqrt(np.square(values / np.where(largest > 0, largest, 1)).sum(axis=0))


def regression_metrics(actual: Floats, residuals: Floats, weights: Floats) -> dict[str, float]:
    def pooled(values: Floats) -> float:
        return float(np.hypot.reduce(root_mean_square(values, weights)) / values.shape[1] ** 0.5)

    rmse = pooled(residuals)
    spread = pooled(actual - np.average(actual, axis=0, weights=weights))
    return {
        "rmse": rmse,
        "mae": float(np.average(np.abs(residuals).mean(axis=1), weights=weights)),
        "max_error": float(np.abs(residuals).max()),
        "r2": 1 - (rmse / spread) * (rmse / spread) if np.ptp(actual, axis=0).any() else np.nan,
    }


def tweedie_deviance(actual: Floats, predicted: Floats, power: float) -> Floats:
    """For a power from 1 to 2. It is zero where both are, as they are with no exposure."""
    deviances, positive = np.zeros(actual.shape), predicted > 0
    loss = _core.Objective.regression("tweedie", tweedie_power=power)
    deviances[positive] = 2 * loss.values(actual[positive], np.log(predicted[positive]))
    return deviances


def area_under_roc(scores: Floats, is_positive: Array, weights: Floats) -> float:
    if is_positive.all() or not is_positive.any():
        return np.nan
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(ranks, weights * w) for w in (is_positive, ~is_positive))
    beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return float(np.average(beaten, weights=positives))
