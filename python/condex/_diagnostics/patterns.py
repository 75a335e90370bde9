"""What the residuals still depend on: each feature's correlation, and means in its bins."""

from dataclasses import dataclass, field

import numpy as np

from condex._diagnostics.features import Feature, Features, bin_feature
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
        self._residuals, self._least_variances = outcomes.standardized()
        self._tests = features * len(outcomes.names)

    def check(self, feature: Feature, outputs: range) -> FeatureCheck:
        is_number = feature.levels is None
        bins = bin_feature(feature, _NUMBER_BINS if is_number else _LEVEL_BINS)
        counts = np.bincount(bins.codes)
        used = np.flatnonzero(counts)
        codes, rows = (np.cumsum(counts > 0) - 1)[bins.codes], counts[used]
        labels = [bins.labels[b] for b in used]
        finite = np.isfinite(feature.values) & is_number
        values = feature.values[finite].astype(np.float64)
        centres = np.bincount(codes[finite], values / rows[codes[finite]], len(used)).astype(float)
        centres[np.bincount(codes[finite], minlength=len(used)) < rows] = np.nan

        def against(c: int) -> FeatureCheck:
            residuals, unit = self._residuals[:, c], self._units[c]
            correlation, judged = (
                self._correlation(values, residuals[finite]) if is_number else (None, None)
            )
            means = np.bincount(codes, residuals) / rows
            variances = np.maximum(
                np.bincount(codes, np.square(residuals - means[codes])),
                np.bincount(codes, self._least_variances[:, c]),
            )
            variances /= np.maximum(rows - 1, 1)
            return FeatureCheck(
                feature.name,
                self._names[c],
                correlation,
                judged,
                *self._pattern(rows, means, variances, float(residuals.var())),
                BinnedResiduals(
                    labels, centres, rows, means * unit, np.sqrt(variances / rows) * unit
                ),
                feature.is_date,
            )

        return max(map(against, outputs), key=_severity)

    def _correlation(self, values: Floats, residuals: Floats) -> tuple[float, Verdict]:
        if len(values) < 2 or values.min() == values.max() or _is_constant(residuals.var()):
            return 0.0, "good"
        products = _z_scores(values / np.abs(values).max()) * _z_scores(residuals)
        correlation = float(products.mean())
        # The products' own variance allows for noise that grows with the feature.
        error = np.sqrt(max(1.0, products.var()) / len(products))
        significant = abs(correlation) > critical_z(self._tests) * error
        return correlation, verdict(abs(correlation), bool(significant))

    def _pattern(
        self, rows: Array, means: Floats, variances: Floats, total: float
    ) -> tuple[float, Verdict]:
        freedom = len(rows) - 1
        if freedom == 0 or _is_constant(total):
            return 0.0, "good"
        between = rows * np.square(means - np.average(means, weights=rows))
        chance = np.sum(variances * (1 - rows / rows.sum()))
        ratio = float(np.sqrt(max(0, between.sum() - chance) / (rows.sum() * total)))
        # No bin counts as more precise than the residuals as a whole.
        statistic = np.sum(between / np.maximum(variances, total))
        return ratio, verdict(ratio, statistic > critical_chi_square(freedom, self._tests))


def _is_constant(variance: float) -> bool:
    """Whether standardized residuals differ by rounding alone."""
    return variance < 1e-6


def _z_scores(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / values.std())
