"""Kernel fits with default settings, as parts of a blend or a distribution."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from condex import _core
from condex._estimators.problem import Sample
from condex._estimators.progress import Progress
from condex._typing import Indices


@dataclass(frozen=True)
class KernelParts:
    design: _core.DesignOptions
    seed: int
    jobs: int
    progress: Progress | None
    shared_units: bool = False

    def fit(
        self,
        data: _core.Dataset,
        splits: Sequence[_core.Split],
        head: _core.Head,
        hopeless: float = math.inf,
        penalty: float | None = None,
    ) -> _core.KernelFit | None:
        """None if tuning leaves more than the share `hopeless` of the variance unexplained."""
        newton = _core.NewtonOptions(seed=self.seed)
        fit = _core.fit_kernel(
            data,
            splits,
            head,
            self.design,
            newton,
            penalty,
            self.jobs,
            self.progress,
            keeps_scores=True,
            shared_units=self.shared_units,
            hopeless=hopeless,
        )
        if fit is not None and fit.stop_reason != "converged":
            message = "a kernel model did not converge; check for extreme targets or weights"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return fit


def splits_within(
    sample: Sample, rows: Indices, folds: Sequence[tuple[Indices, Indices]]
) -> list[_core.Split]:
    """The user's folds cut down to `rows`, so that a fit on those is tuned on no others.

    If no fold has anything left on both sides, the last quarter of the rows is held out.
    """
    if not folds:
        return []
    parts = [(np.intersect1d(train, rows), np.intersect1d(held, rows)) for train, held in folds]
    numbers = sample.whole(rows, sample.numbers[rows])
    late = np.isin(sample.numbers[rows], numbers[len(numbers) * 3 // 4 :])
    for candidates in (parts, [(rows[~late], rows[late])]):
        if usable := [
            (train, held)
            for train, held in candidates
            if sample.count(held) and sample.can_fit(train)
        ]:
            return [_core.Split(*map(sample.dataset, pair)) for pair in usable]
    return []
