"""Tells an effect from chance."""

from statistics import NormalDist
from typing import Literal

import numpy as np

from condex._typing import Floats

type Verdict = Literal["good", "noise", "watch", "flag"]

GOOD_BELOW = 0.05
FLAG_ABOVE = 0.1
# The chance that one family of tests, such as all the correlations, raises a false alarm.
_FALSE_ALARMS = 0.01


def critical_z(tests: int) -> float:
    """How many standard errors make one of this many estimates significant (Bonferroni)."""
    return -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / tests)


def critical_chi_square(degrees_of_freedom: int, tests: int) -> float:
    """The same for a sum of squared z-scores, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * degrees_of_freedom)
    return float(degrees_of_freedom * (1 - variance + critical_z(tests) * np.sqrt(variance)) ** 3)


def verdict(size: float, significant: bool) -> Verdict:
    """Judges an effect on the scale of a correlation."""
    if size < GOOD_BELOW:
        return "good"
    if not significant:
        return "noise"
    return "flag" if size > FLAG_ABOVE else "watch"


def chance_of_mean(population: Floats, draws: int, mean: float) -> float:
    """Chernoff's bound on the chance that so many random draws reach this mean.

    It holds for any distribution, and without replacement too (Hoeffding, 1963).
    """
    if mean <= population.mean() or np.ptp(population) == 0:
        return 1.0
    top = population.max()
    exponents = [
        np.log(np.exp(tilt * (population - top)).mean()) + tilt * (top - mean)
        for tilt in np.geomspace(1e-3, 30, 40) / population.std()
    ]
    return float(np.exp(draws * min(0, *exponents)))
