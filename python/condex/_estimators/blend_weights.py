"""Chooses how much of each candidate a blend takes, from their scores on held-out rows."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from condex import _core
from condex._typing import Floats

# Weights are multiples of 1 / _STEPS. Searching that grid needs no gradient, so it suits any loss.
_STEPS = 20
# A further candidate has to lower the loss by this share to be worth serving.
_WORTHWHILE = 0.001
_LEAST_WEIGHT = 0.08
_RESAMPLES = 200
# Neighbouring rows often err together, in time or in a group, so they are resampled together.
_BLOCKS = 32


@dataclass(frozen=True)
class Judge:
    """The held-out rows of all splits, one split after another."""

    loss: _core.Objective
    targets: Floats
    weights: Floats

    def losses(self, scores: Floats) -> Floats:
        return self.loss.values(self.targets, scores)

    def mean_loss(self, scores: Floats) -> float:
        return float(np.average(self.losses(scores), weights=self.weights))

    def typical_loss(self, scores: Floats) -> float:
        """The mean loss, with no single outlier allowed to dominate it."""
        losses = self.losses(scores)
        capped = np.minimum(losses, np.quantile(losses, 0.995, method="lower"))
        return float(np.average(capped, weights=self.weights))

    def unexplained(self, scores: Floats, constant: Floats) -> float:
        """The mean squared gradient at `scores`, as a share of that at the best constant."""
        at_scores, at_constant = (
            np.average(
                np.square(self.loss.derivatives(self.targets, f)[0]).sum(axis=1),
                weights=self.weights,
            )
            for f in (scores, constant)
        )
        return float(at_scores / at_constant) if at_constant > 0 else 0.0


def _grid(count: int) -> Floats:
    """Every way to divide one among `count` candidates."""
    steps = itertools.product(range(_STEPS + 1), repeat=count)
    grid: Floats = np.array([shares for shares in steps if sum(shares) == _STEPS]) / _STEPS
    return grid


def blend_weights(judge: Judge, scores: Mapping[str, Floats], seed: int) -> dict[str, float]:
    """Positive weights that sum to one, for the candidates that earn a place.

    A few rows or one period can decide which blend looks best. Averaging the best blends of many
    Bayesian bootstraps hedges where the rows disagree, and changes nothing where they agree.
    """
    stacked, grid = np.stack(list(scores.values()), axis=-1), _grid(len(scores))
    starts = np.unique(np.arange(_BLOCKS) * len(stacked) // _BLOCKS)

    def by_block(values: Floats | float) -> Floats:
        return np.add.reduceat(judge.weights * values, starts)

    resamples = np.random.default_rng(seed).exponential(size=(_RESAMPLES, len(starts)))
    resamples /= (resamples * by_block(1)).sum(axis=1, keepdims=True)
    margin = _WORTHWHILE * min(map(judge.typical_loss, scores.values()))
    # einsum, unlike BLAS, sums in one order on any number of threads.
    costs = [
        np.einsum("bi,i", resamples, by_block(judge.losses(np.einsum("ikc,c", stacked, shares))))
        + margin * np.count_nonzero(shares)
        for shares in grid
    ]
    weights = grid[np.argmin(costs, axis=0)].mean(axis=0)
    weights[weights < _LEAST_WEIGHT] = 0
    total = weights.sum()
    return {name: float(w / total) for name, w in zip(scores, weights, strict=True) if w > 0}
