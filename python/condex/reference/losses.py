"""The smooth losses, which both learners take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from condex._typing import Array


class Loss(NamedTuple):
    # From targets and scores.
    values: Callable[[Array, Array], Array]
    gradients_and_curvatures: Callable[[Array, Array], tuple[Array, Array]]
    # From means to scores, and back.
    link: Callable[[Any], Any] = np.positive
    inverse_link: Callable[[Any], Any] = np.positive


LOSSES = {
    "squared_error": Loss(lambda y, f: (f - y) ** 2 / 2, lambda y, f: (f - y, np.ones_like(f))),
    "poisson": Loss(
        lambda y, f: np.exp(f) - y * f, lambda y, f: (np.exp(f) - y, np.exp(f)), np.log, np.exp
    ),
    "gamma": Loss(
        lambda y, f: f + y * np.exp(-f),
        lambda y, f: (1 - y * np.exp(-f), y * np.exp(-f)),
        np.log,
        np.exp,
    ),
    "log_loss": Loss(
        lambda y, f: np.logaddexp(0, f) - y * f,
        lambda y, f: ((p := expit(f)) - y, p * (1 - p)),
        logit,
        expit,
    ),
}
