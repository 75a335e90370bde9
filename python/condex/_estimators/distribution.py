"""The whole conditional distribution of y, as an operator on functions of y."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from condex import _core
from condex._config import native_jobs
from condex._estimators.blend import Regressor
from condex._estimators.signatures import store_parameters
from condex._estimators.targets import NumericTargets, SupervisedRegressor
from condex._fit.blend import Blend, blending_folds
from condex._fit.distribution import Residuals, SecondStage, refuse_infinity
from condex._fit.learner import Learner, Problem, balancing_shift, cross_fit, shifted
from condex._fit.sample import Sample
from condex._model.distribution import RowDistributions
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, Indices, TableLike

_MIN_ROWS = 40
_ENOUGH_RESIDUALS = 3600
_MAX_RESIDUALS = 20_000
_MAX_GROUPS = 5


class ConditionalDistribution(NumericTargets):
    """Fit once, then ask for E[g(Y) | x] for any g, or for the CDF, quantiles and intervals.

    A regressor gives the mean. Kernel models then learn the scale and the CDF of its held-out
    residuals, given the row and its mean. `predict` returns the regressor's prediction.

    Parameters
    ----------
    estimator : a condex regressor, optional
        The model of the mean; by default `Regressor()`. It is cloned.
    categorical_features, exposure, time, cv : optional
        As in `Regressor`, and by default those of `estimator`. Residuals come from the rows that
        `cv` holds out. Intervals are calibrated on them, or on `X_val`, which serves nothing else.
    n_jobs : int, optional
        Threads; by default all that the process may use. The model does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    model_ : Model
        It has `quantile` and `interval` as well as `predict`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 3, (2000, 1))
    >>> model = ConditionalDistribution().fit(X, rng.normal(0, X[:, 0]))
    >>> model.expect(np.square, [[2.0]]).round()
    array([4.])
    """

    estimator: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        categorical_features: Any = None,
        exposure: str | int | None = None,
        time: str | int | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def expect(
        self, g: Callable[[Floats], Any], X: TableLike, *, offset: ColumnLike | None = None
    ) -> Array:
        """E[g(Y) | x] for each row. `g` gives a value or a vector for each entry of an array."""
        return self._at(X, offset).expect(g)

    def cdf(self, X: TableLike, t: ColumnLike, *, offset: ColumnLike | None = None) -> Floats:
        """P(Y ≤ t | x). A number gives shape (rows,), and a list gives (rows, values).

        For each row's own values, pass `t` with shape (rows, values).
        """
        return self._at(X, offset).cdf(t)

    def quantile(self, X: TableLike, q: ColumnLike, *, offset: ColumnLike | None = None) -> Floats:
        """Quantiles, which never cross. A number gives shape (rows,), and a list (rows, levels)."""
        return self._at(X, offset).quantile(q)

    def interval(
        self, X: TableLike, coverage: float = 0.9, *, offset: ColumnLike | None = None
    ) -> Floats:
        """Central intervals that held `coverage` of the held-out rows; shape (rows, 2)."""
        return self._at(X, offset).interval(coverage)

    def variance(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Var(Y | x) for each row."""
        return self._at(X, offset).variance()

    def _at(self, X: TableLike, offset: ColumnLike | None) -> RowDistributions:
        model = self._fitted_model()
        table, offset = model._read(X, offset, type(self).__name__)
        return model._distributions(table, offset, native_jobs(self.n_jobs), self._counts)

    def _mean_estimator(self) -> SupervisedRegressor:
        if self.estimator is None:
            return Regressor()
        if not isinstance(self.estimator, SupervisedRegressor):
            raise TypeError(f"estimator must be a condex regressor, not {self.estimator!r}")
        unfitted: SupervisedRegressor = clone(self.estimator)
        return unfitted

    def _setting(self, name: str) -> Any:
        own = getattr(self, name)
        return getattr(self._mean_estimator(), name) if own is None else own

    def _takes_calendar(self) -> bool:
        return self._mean_estimator()._takes_calendar()

    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective:
        if targets.size != len(targets):
            raise ValueError(f"y must have one output, but has shape {targets.shape}")
        return self._mean_estimator()._make_loss(targets, classes, team)

    def _learner(self, sample: Sample, problem: Problem) -> Learner:
        return self._mean_estimator()._learner(sample, problem)

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        if len(sample) < _MIN_ROWS:
            raise ValueError(
                f"a distribution needs {_MIN_ROWS} rows that are not copies, "
                f"but X has {len(sample)} sample(s)"
            )
        # A validation set only calibrates, which it could not do if the mean were tuned on it.
        validation, sample = sample.validation, replace(sample, validation=None)
        for rows in filter(None, (sample, validation)):
            refuse_infinity(rows)
        folds = blending_folds(sample, problem, _ENOUGH_RESIDUALS)
        held_out = [fold.held_out for fold in folds]
        if sample.can_be_fitted() and sum(map(len, held_out)) < _MIN_ROWS // 2:
            raise ValueError(f"a distribution needs cv to hold out at least {_MIN_ROWS // 2} rows")
        if isinstance(learner := self._learner(sample, problem), Blend):
            blend = learner.fit(sample, problem, folds)
            mean, scores = blend.model, blend.held_out_scores
        else:
            mean = learner.fit(sample, problem).model
            trial = cross_fit(learner, sample, folds, problem)
            assert trial is not None
            scores = np.concatenate(trial.scores)
        shift = balancing_shift(mean, sample, problem)
        mean, residuals = shifted(mean, shift), Residuals.of(held_out, scores + shift)
        groups = _groups(held_out) if problem.resampling.splits else None
        if len(scores) > _MAX_RESIDUALS:
            random = np.random.default_rng(problem.resampling.seed)
            kept = np.sort(random.permutation(len(scores))[:_MAX_RESIDUALS])
            residuals, groups = residuals.select(kept), None if groups is None else groups[kept]
        calibrating = None
        if validation is not None:
            calibrating = Residuals.of([validation], problem.scores(mean, validation))
        model = SecondStage(sample, residuals, groups, problem).attach_to(mean, calibrating)
        # Last, since a fit that fails leaves the earlier model in place.
        targets = sample.targets[sample.rows]
        self._counts = bool((targets == np.round(targets)).all())
        return model


def _groups(held_out: list[Sample]) -> Indices:
    """Keeps each split's rows together, in at most five groups. A lone split is cut in order."""
    if len(held_out) == 1:
        return np.arange(len(held_out[0])) * 3 // len(held_out[0])
    numbers = np.arange(len(held_out)) * min(_MAX_GROUPS, len(held_out)) // len(held_out)
    return numbers.repeat([len(rows) for rows in held_out])
