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


@dataclass(frozen=True)
class Judge:
    """The held-out rows of all splits, one split after another."""

    loss: _core.Loss
    targets: Floats
    weights: Floats

    def mean_loss(self, scores: Floats) -> float:
        return float(np.average(self.loss.evaluate(self.targets, scores)[0], weights=self.weights))

    def typical_loss(self, scores: Floats) -> float:
        """The mean loss, with no single outlier allowed to dominate it."""
        losses = self.loss.evaluate(self.targets, scores)[0]
        capped = np.minimum(losses, np.quantile(losses, 0.995, method="lower"))
        return float(np.average(capped, weights=self.weights))

    def unexplained(self, scores: Floats, constant: Floats) -> float:
        """The mean squared gradient at `scores`, as a share of that at the best constant."""
        at_scores, at_constant = (
            np.average(
                np.square(self.loss.evaluate(self.targets, f)[1]).sum(axis=1), weights=self.weights
            )
            for f in (scores, constant)
        )
        return float(at_scores / at_constant) if at_constant > 0 else 0.0


def blend_weights(judge: Judge, scores: Mapping[str, Floats]) -> dict[str, float]:
    """Positive weights that sum to one, for the fewest candidates that do about as well as all."""
    best: dict[str, float] = {}
    least = np.inf
    margin = _WORTHWHILE * min(map(judge.typical_loss, scores.values()))
    for size in range(1, len(scores) + 1):
        for names in itertools.combinations(scores, size):
            for cuts in itertools.combinations(range(1, _STEPS), size - 1):
                shares = np.diff([0, *cuts, _STEPS]) / _STEPS
                weights = dict(zip(names, shares.tolist(), strict=True))
                blended = np.sum([weight * scores[name] for name, weight in weights.items()], 0)
                cost = judge.mean_loss(blended) + size * margin
                if cost < least:
                    best, least = weights, cost
    return best
