"""What the residuals still depend on: each feature's correlation, and means in its bins."""

from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from condex._diagnostics.features import Feature, Features, bin_feature
from condex._diagnostics.measures import effective_rows
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.significance import Verdict, critical_chi_square, critical_z, verdict
from condex._typing import Array, Floats

_NUMBER_BINS = 10
_LEVEL_BINS = 20
_SEVERITY = ("good", "noise", "watch", "flag")


@dataclass(frozen=True)
class BinnedResiduals:
    """One entry for each bin that has rows."""

    labels: list[str]
    # The mean of a feature of numbers, or NaN for a level and for the missing values.
    centres: Floats
    rows: Array
    means: Floats
    standard_errors: Floats


@dataclass(frozen=True)
class FeatureCheck:
    """One feature against the residuals of the output that depends on it most."""

    name: str
    output: str
    # Pearson's, over the rows where the feature is finite. Categories have none.
    correlation: float | None
    correlation_verdict: Verdict | None
    # The correlation ratio: the spread of the bins' means, less chance, over that of residuals.
    pattern: float
    pattern_verdict: Verdict
    bins: BinnedResiduals = field(repr=False, compare=False)
    is_date: bool = field(default=False, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The worse of the two."""
        return max(self.correlation_verdict or "good", self.pattern_verdict, key=_SEVERITY.index)


def _severity(check: FeatureCheck) -> tuple[int, float]:
    return _SEVERITY.index(check.verdict), max(abs(check.correlation or 0), check.pattern)


def check_features(features: Features, outcomes: Outcomes) -> dict[str, FeatureCheck]:
    """By name, the most troubling first."""
    checker = _Checker(outcomes, len(features))
    checks = [checker.check(feature, range(len(outcomes.names))) for feature in features]
    return {check.name: check for check in sorted(checks, key=_severity, reverse=True)}


def check_calibration(outcomes: Outcomes) -> FeatureCheck | None:
    """The prediction itself as a feature. Bare labels have no calibration."""
    if outcomes.classifies and not outcomes.has_probabilities:
        return None
    checker = _Checker(outcomes, 1)
    checks = [
        checker.check(Feature("prediction", predicted), range(c, c + 1))
        for c, predicted in enumerate(outcomes.predicted.T)
    ]
    return max(checks, key=_severity)


class _Checker:
    def __init__(self, outcomes: Outcomes, features: int) -> None:
        self._names = outcomes.names
        self._units = outcomes.units()
        self._counted = outcomes.weights > 0
        self._weights = outcomes.weights[self._counted] / outcomes.weights.max()
        self._residuals, self._min_variances = (
            values[self._counted] for values in outcomes.standardized()
        )
        self._tests = features * len(outcomes.names)
        # Each output's mean prediction, in the units of the residuals.
        means = np.abs(outcomes.mean(outcomes.predicted)) / self._units
        self._means = np.where(outcomes.has_totals, means, np.inf)

    def check(self, feature: Feature, outputs: range) -> FeatureCheck:
        is_number = feature.levels is None
        feature = replace(feature, values=feature.values[self._counted])
        bins = bin_feature(feature, _NUMBER_BINS if is_number else _LEVEL_BINS)
        counts = np.bincount(bins.codes)
        used = np.flatnonzero(counts)
        codes, rows = (np.cumsum(counts > 0) - 1)[bins.codes], counts[used]
        labels = [bins.labels[b] for b in used]
        totals = np.bincount(codes, self._weights)
        shares = self._weights / totals[codes]
        effective = 1 / np.bincount(codes, shares**2)
        finite = np.isfinite(feature.values) & is_number
        values = feature.values[finite].astype(np.float64)
        centres = np.bincount(codes[finite], values * shares[finite], len(used)).astype(float)
        centres[np.bincount(codes[finite], minlength=len(used)) < rows] = np.nan

        def against(c: int) -> FeatureCheck:
            residuals, unit = self._residuals[:, c], self._units[c]
            correlation, judged = None, None
            if is_number:
                weights = self._weights[finite]
                correlation, judged = self._correlation(values, residuals[finite], weights)
            means = np.bincount(codes, shares * residuals)
            # Of the means, with Bessel's correction.
            variances = np.maximum(
                np.bincount(codes, np.square(shares * (residuals - means[codes]))),
                np.bincount(codes, shares**2 * self._min_variances[:, c]),
            )
            variances *= effective / np.maximum(effective - 1, 1)
            return FeatureCheck(
                feature.name,
                self._names[c],
                correlation,
                judged,
                *self._pattern(c, totals / totals.sum(), effective, means, variances),
                BinnedResiduals(labels, centres, rows, means * unit, np.sqrt(variances) * unit),
                feature.is_date,
            )

        return max(map(against, outputs), key=_severity)

    def _correlation(
        self, values: Floats, residuals: Floats, weights: Floats
    ) -> tuple[float, Verdict]:
        is_flat = len(values) < 2 or values.min() == values.max()
        if is_flat or _is_constant(_variance(residuals, weights)):
            return 0.0, "good"
        products = _z_scores(values / np.abs(values).max(), weights) * _z_scores(residuals, weights)
        correlation = float(np.average(products, weights=weights))
        # The products' own variance allows for noise that grows with the feature.
        error = np.sqrt(max(1.0, _variance(products, weights**2)) / effective_rows(weights))
        significant = abs(correlation) > critical_z(self._tests) * error
        return correlation, verdict(abs(correlation), bool(significant))

    def _pattern(
        self, output: int, shares: Floats, rows: Floats, means: Floats, variances: Floats
    ) -> tuple[float, Verdict]:
        """From each bin's share of the weight, effective rows, mean and variance of the mean."""
        total = _variance(self._residuals[:, output], self._weights)
        if len(means) == 1 or _is_constant(total):
            return 0.0, "good"
        squares = np.square(means - shares @ means)
        spread = np.sqrt(max(0, shares @ (squares - variances * (1 - shares))))
        ratio = float(spread / np.sqrt(total))
        # No bin counts as more precise than the residuals as a whole.
        statistic = np.sum(squares / np.maximum(variances, total / rows))
        significant = statistic > critical_chi_square(len(means) - 1, self._tests)
        # Where events are rare, noise dwarfs even an error of half the prediction.
        size = max(ratio, spread / self._means[output]) if significant else ratio
        return ratio, verdict(size, significant)


def _is_constant(variance: float) -> bool:
    """Whether standardized residuals differ by rounding alone."""
    return variance < 1e-6


def _variance(values: Floats, weights: Floats) -> float:
    deviations = values - np.average(values, weights=weights)
    return float(np.average(np.square(deviations), weights=weights))


def _z_scores(values: Floats, weights: Floats) -> Floats:
    deviations: Floats = values - np.average(values, weights=weights)
    return deviations / sqrt(_variance(values, weights))
