"""Whether a model beats the best constant."""

from dataclasses import dataclass

import numpy as np

from condex._diagnostics.outcomes import Outcomes

_CLEAR_Z = 2.0


@dataclass(frozen=True)
class Skill:
    """The share of a constant's loss that the model saves, or NaN if y itself is constant."""

    share: float
    # Its standard error, from the paired differences of the rows' losses.
    error: float

    @property
    def is_clear(self) -> bool:
        return self.share > _CLEAR_Z * self.error


def measure_skill(outcomes: Outcomes) -> Skill:
    """With exposures, the constant is a rate."""
    counted = outcomes.weights > 0
    actual, shares = outcomes.actual[counted], outcomes.weights[counted] / outcomes.weights.sum()
    sizes = np.ones(len(actual)) if outcomes.exposures is None else outcomes.exposures[counted]
    constant = np.outer(sizes / (shares @ sizes), shares @ actual)
    if not outcomes.classifies and np.allclose(constant, actual, rtol=1e-9, atol=0):
        return Skill(np.nan, np.nan)
    before = outcomes.losses(actual, constant)
    if (loss := shares @ before) < 1e-300:
        return Skill(np.nan, np.nan)
    saved = (before - outcomes.losses(actual, outcomes.predicted[counted])) / loss
    share = float(shares @ saved)
    return Skill(share, float(np.hypot.reduce(shares * (saved - share))))
