"""Chooses how much of each candidate a blend takes, from their scores on held-out rows."""

from functools import cache

import numpy as np

from condex import _core
from condex._typing import Array, Floats

_STEPS = 12
_RESAMPLES = 20
_MIN_WEIGHT = 1 / 8
# A step towards a candidate must raise the loss by this many standard errors to end its race.
_HOPELESS = 2.0


def mix(scores: Floats, weights: Floats) -> Floats:
    """`scores` are candidates × rows × outputs; `weights` are candidates × outputs, or × 1."""
    # einsum, unlike BLAS, sums in one order on any number of threads.
    mixed: Floats = np.einsum("cik,ck->ik", scores, weights / weights.sum(axis=0))
    return mixed


def could_help(metric: _core.Metric, scores: Floats, rivals: list[Floats]) -> bool:
    """Whether one step towards these scores does not clearly harm the best of the rivals."""
    best = min(rivals, key=lambda rival: metric(rival).sum())
    step = best + (scores - best) / _STEPS
    return bool((_core.improvement(metric(best), metric(step)) > -_HOPELESS).any())


def blend_weights(metric: _core.Metric, scores: Floats, seed: int, costly: Array) -> Floats:
    """Weights that sum to one, for each output that the metric judges apart.

    Candidates that are `costly` to serve are dropped, lightest first, unless they weigh enough.
    """
    weights = _greedy_weights(metric, scores, seed)
    for own in weights.T:
        for candidate in np.argsort(own, kind="stable"):
            if costly[candidate] and own[candidate] < _MIN_WEIGHT * own.sum():
                own[candidate] = 0
    normalized: Floats = weights / weights.sum(axis=0)
    return normalized


def _greedy_weights(metric: _core.Metric, scores: Floats, seed: int) -> Floats:
    """Ensemble selection with replacement (Caruana et al., 2004), which needs no gradient.

    A few rows or one period can decide which blend looks best. Averaging over Bayesian bootstraps
    of the metric's blocks hedges where those disagree, and changes nothing where they agree.
    """
    blocks, outputs = metric(scores[0]).shape
    resamples = np.random.default_rng(seed).exponential(size=(_RESAMPLES, blocks))

    @cache
    def losses(counts: tuple[int, ...]) -> Array:
        mixed = metric(mix(scores, np.array(counts, float)[:, None]))
        resampled: Array = np.einsum("rb,bk->rk", resamples, mixed)
        return resampled

    weights = np.zeros((len(scores), outputs))
    for at in np.ndindex(_RESAMPLES, outputs):
        path = [(0,) * len(scores)]
        for _ in range(_STEPS):
            last = path[-1]
            steps = [(*last[:c], last[c] + 1, *last[c + 1 :]) for c in range(len(last))]
            path.append(min(steps, key=lambda counts: losses(counts)[at]))
        best = min(path[1:], key=lambda counts: losses(counts)[at])
        weights[:, at[1]] += np.divide(best, sum(best))
    return weights
