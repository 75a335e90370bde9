"""Fits the parameters of a family, as linear functions of a few covariates, by likelihood."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.family import Outcomes, believed_means, latent_spread
from condex._typing import Floats, Indices

# Positions in a row's parameters, as in cpp/model/family.hpp.
SHIFT, SPREAD, ZERO, ONE, _COMPONENTS = range(5)


class Effect(Enum):
    """What a covariate stands for."""

    CONSTANT = auto()
    MEAN = auto()
    BEND = auto()  # The mean, within one part of its range.
    EXPOSURE = auto()
    HORIZON = auto()
    SIGNAL = auto()


# The prior standard deviations of the coefficients of standardized covariates. Zero fixes one.
# fmt: off
_PRIORS = {
    #                 shift  spread  zero  one  odds  centre  width
    Effect.CONSTANT: (3.0,   5.0,    3.0,  5.0, 3.0,  5.0,    1.0),
    Effect.MEAN:     (1.0,   0.5,    1.0,  1.0, 0.5,  0.3,    0.1),
    Effect.BEND:     (0.2,   0.15,   0.2,  0.2, 0.15, 0.1,    0.03),
    Effect.EXPOSURE: (1.0,   0.2,    0.1,  0.0, 0.0,  0.0,    0.0),
    Effect.HORIZON:  (0.0,   0.1,    0.0,  0.0, 0.0,  0.0,    0.0),
    Effect.SIGNAL:   (0.2,   1.0,    1.0,  0.2, 0.3,  0.2,    0.2),
}
# fmt: on
# Where a new component is tried: its log odds, centre and log width, and a change to the spread.
_STARTS = [
    *((-2.5, centre, 0.8, -0.15) for centre in (-2.0, 0.0, 2.0)),
    *((-1.5, centre, 0.0, -0.2) for centre in (-1.5, 1.5)),
    *((0.0, centre, 0.0, -0.6) for centre in (-3.0, 3.0)),
    (-1.0, 0.0, -1.0, 0.1),
]
# A start for a few outliers. It changes so little that, once the fit is good, it would always be
# the best start and then go nowhere. So it is tried only for the second component.
_RARE_START = (-5.0, 0.0, 0.5, 0.0)
_DIFFERENCE = 1e-6
# A row with a steeper slope would swamp the others' outer products.
_MAX_SLOPE = 1e4
_MAX_STEPS = 60
# Added to the precision of every coefficient.
_FIRST_DAMPING, _MAX_DAMPING = 1.0, 1e7
# In units of log likelihood: the gain of a step that ends a fit, and that earns a component.
_CONVERGED, _WORTHWHILE = 0.1, 2.0


class Covariates(NamedTuple):
    # Rows × covariates. The first is one, and the others have mean zero and unit variance.
    values: Floats
    effects: Sequence[Effect]


@dataclass(frozen=True, eq=False)
class Regression:
    """A family, and coefficients that give each of some rows its member."""

    family: _core.Family
    rows: Outcomes
    covariates: Covariates
    # Covariates × parameters, as are the centres of their priors.
    coefficients: Floats
    centres: Floats
    # The covariates by which the distribution's mean may differ from the one that is given.
    shifts: Sequence[Effect]
    jobs: int

    @classmethod
    def start(
        cls,
        family: _core.Family,
        rows: Outcomes,
        covariates: Covariates,
        shifts: Sequence[Effect],
        jobs: int,
    ) -> Regression:
        """One component, with parameters from the moments of the rows."""
        support = family.support
        centres = np.zeros((len(covariates.effects), _COMPONENTS))
        spread = latent_spread(family, rows)
        if support.domain == _core.Domain.positive:
            spread = math.sqrt(math.expm1(min(spread, 5) ** 2))
            if support.whole or not support.has_zero:
                spread *= math.sqrt(np.median(rows.exposures))
        centres[0, SPREAD] = math.log(spread)
        if support.domain == _core.Domain.share:
            if np.isin(np.abs(rows.targets), (0, 1)).all():
                centres[0, [ZERO, ONE]] = 25
        elif support.has_zero and ((rows.targets == 0).any() or not support.whole):
            rarest = 1 / (len(rows.targets) + 1)
            zeros = np.average(rows.targets == 0, weights=rows.weights)
            arrivals = -math.log(np.clip(zeros, rarest, 1 - rarest))
            centres[0, ZERO] = math.log(arrivals / np.median(believed_means(family, rows)))
        return cls(family, rows, covariates, centres, centres, shifts, jobs)

    def resuming(self, earlier: Regression) -> Regression:
        """With the family of an earlier fit, and its coefficients for the effects in both."""
        centres = np.pad(self.centres, ((0, 0), (0, earlier.centres.shape[1] - _COMPONENTS)))
        start = replace(self, family=earlier.family, coefficients=centres.copy(), centres=centres)
        for effect in Effect:
            new, old = (
                [j for j, own in enumerate(fit.covariates.effects) if own == effect]
                for fit in (self, earlier)
            )
            start.coefficients[new[: len(old)]] = earlier.coefficients[old[: len(new)]]
        return replace(start, coefficients=np.where(start.deviations, start.coefficients, centres))

    @cached_property
    def parameters(self) -> Floats:
        return np.einsum("ij,jk", self.covariates.values, self.coefficients)

    @cached_property
    def log_likelihoods(self) -> Floats:
        return self._log_likelihoods(self.parameters)

    @cached_property
    def deviations(self) -> Floats:
        """Of each coefficient's prior."""
        table = np.array([_PRIORS[effect] for effect in self.covariates.effects])
        table[:, SHIFT] *= [effect in self.shifts for effect in self.covariates.effects]
        table[:, [ZERO, ONE]] *= [self.family.support.has_zero, self.family.support.has_one]
        others = np.tile(table[:, _COMPONENTS:], self.family.components - 1)
        return np.hstack([table[:, :_COMPONENTS], others])

    @cached_property
    def log_likelihood(self) -> float:
        return float((self.rows.weights * self.log_likelihoods).sum())

    @cached_property
    def log_posterior(self) -> float:
        free = self.deviations > 0
        distances = (self.coefficients - self.centres)[free] / self.deviations[free]
        return self.log_likelihood - float(np.square(distances).sum()) / 2

    def slopes(self, parameter: int) -> Floats:
        """Of each row's log likelihood, by a finite difference."""
        moved = self.parameters.copy()
        moved[:, parameter] += _DIFFERENCE
        slopes = (self._log_likelihoods(moved) - self.log_likelihoods) / _DIFFERENCE
        return np.clip(slopes, -_MAX_SLOPE, _MAX_SLOPE)

    def design_effect(self, clusters: Indices) -> float:
        """How many rows count as one, if the errors within each cluster go together (Kish, 1965).

        It compares the variance of the clusters' total slopes with that of independent rows.
        """
        sizes = np.bincount(clusters, self.rows.weights)
        if (count := np.count_nonzero(sizes)) < 2:
            return 1
        ratios = []
        for slopes in (self.slopes(SHIFT), self.slopes(SPREAD)):
            terms = self.rows.weights * (slopes - np.average(slopes, weights=self.rows.weights))
            ratios.append(
                np.square(np.bincount(clusters, terms)).sum() / (np.square(terms).sum() or 1)
            )
        return max(float(np.mean(ratios)) * count / (count - 1), 1)

    def maximize(self) -> Fitted:
        """Newton steps with the outer products of the rows' slopes (Berndt et al., 1974).

        They are damped as Levenberg's are. Otherwise they would be longest where the rows say
        least, and a step short enough for those coefficients would not move the others.
        """
        current, earlier, damping = self, None, _FIRST_DAMPING
        for _ in range(_MAX_STEPS):
            before, solve = current, current._newton_solver()
            while (current := before._extended(solve(damping)[0])) is before:
                if (damping := 10 * damping) > _MAX_DAMPING:
                    break
            damping /= 3
            if earlier is not None:
                # Steps zigzag along a curved valley, and two together point down it.
                current = current._extended(current.coefficients - earlier.coefficients)
            earlier = before
            if current.log_posterior - before.log_posterior < _CONVERGED:
                break
        return Fitted(current, current.log_likelihood - solve(0)[1])

    def with_component(self) -> Regression:
        """With one more, at the best of a few starts."""
        family = self.family.copy()
        family.components += 1
        centres = np.pad(self.centres, ((0, 0), (0, 3)))
        starts = []
        for *own, change in [*_STARTS, _RARE_START] if family.components == 2 else _STARTS:
            coefficients = np.pad(self.coefficients, ((0, 0), (0, 3)))
            coefficients[0, -3:] = own
            coefficients[0, SPREAD] += change
            starts.append(replace(self, family=family, coefficients=coefficients, centres=centres))
        return max(starts, key=lambda start: start.log_likelihood)

    def _newton_solver(self) -> Callable[[float], tuple[Floats, float]]:
        """From a damping to a step, and the degrees of freedom that it leaves."""
        covariate, parameter = free = np.nonzero(self.deviations)
        slopes = {own: self.slopes(own) for own in map(int, np.unique(parameter))}
        terms = np.stack([slopes[int(own)] for own in parameter])
        terms *= self.covariates.values.T[covariate]
        precisions = self.deviations[free] ** -2
        gradient = np.einsum("ji,i", terms, self.rows.weights)
        gradient += precisions * (self.centres - self.coefficients)[free]
        terms *= np.sqrt(self.rows.weights)

        def solve(damping: float) -> tuple[Floats, float]:
            step = np.zeros_like(self.coefficients)
            step[free], degrees_of_freedom = _core.outer_product_step(
                terms, precisions + damping, gradient, self.jobs
            )
            return step, degrees_of_freedom

        return solve

    def _extended(self, step: Floats) -> Regression:
        """Doubles the step while that helps: far from the maximum, outer products are too large."""
        best = self
        while (further := self._moved(step)).log_posterior > best.log_posterior:
            best, step = further, 2 * step
        return best

    def _moved(self, step: Floats) -> Regression:
        return replace(self, coefficients=self.coefficients + step)

    def _log_likelihoods(self, parameters: Floats) -> Floats:
        return self.family.log_likelihoods(*self.rows[:4], parameters, self.jobs)


class Fitted(NamedTuple):
    regression: Regression
    # Akaike's estimate of the log likelihood of as many new rows.
    merit: float

    def beats(self, other: Fitted) -> bool:
        return self.merit > other.merit + _WORTHWHILE

    def grown(self) -> Fitted:
        """With as many more components as help."""
        best = self
        while best.regression.family.components < _core.Family.max_components:
            if not (larger := best.regression.with_component().maximize()).beats(best):
                break
            best = larger
        return best
