"""The whole conditional distribution of y, as an operator on functions of y."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from condex import _core
from condex._config import native_jobs
from condex._estimators.blend import Regressor
from condex._estimators.distribution_fit import Residuals, SecondStage, refuse_infinity
from condex._estimators.problem import Problem
from condex._estimators.progress import Progress
from condex._estimators.signatures import store_parameters
from condex._estimators.targets import NumericTargets, SupervisedRegressor
from condex._model.distribution import RowDistributions
from condex._typing import Array, ColumnLike, Floats, Indices, TableLike

_FEWEST_ROWS = 40
_ENOUGH_RESIDUALS = 3600
_MOST_RESIDUALS = 20_000
_MOST_GROUPS = 5


class ConditionalDistribution(NumericTargets):
    """Fit once, then ask for E[g(Y) | x] for any g, or for the CDF, quantiles and intervals.

    A regressor gives the mean. Kernel models then learn the scale and the CDF of its held-out
    residuals, given the row and its mean. `predict` returns the regressor's prediction.

    Parameters
    ----------
    estimator : a condex regressor, optional
        The model of the mean; by default `Regressor()`. It is cloned.
    categorical_features, cv : optional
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

    def _make_loss(self, targets: Floats, classes: Array | None) -> _core.Objective:
        if targets.size != len(targets):
            raise ValueError(f"y must have one output, but has shape {targets.shape}")
        return self._mean_estimator()._make_loss(targets, classes)

    def _learn(
        self, problem: Problem, seed: int, jobs: int, progress: Progress | None
    ) -> _core.Model:
        rows = len(problem.training.dataset())
        if rows < _FEWEST_ROWS:
            raise ValueError(
                f"a distribution needs {_FEWEST_ROWS} rows, but X has {rows} sample(s)"
            )
        for sample in filter(None, (problem.training, problem.validation)):
            refuse_infinity(sample)
        # A validation set only calibrates, which it could not do if the mean were tuned on it.
        validation, problem = problem.validation, replace(problem, validation=None)
        estimator = self._mean_estimator()
        if isinstance(estimator, Regressor):  # A blend holds rows out anyway.
            blend = estimator._blend(problem, seed, jobs, progress, _folds(rows), _ENOUGH_RESIDUALS)
            mean, held_out, scores = blend.model, blend.held_out, blend.held_out_scores
        else:
            mean = estimator._learn(problem, seed, jobs, progress)
            held_out, scores = self._cross_fit(problem, seed, jobs, progress)
        if sum(map(len, held_out)) < _FEWEST_ROWS // 2:
            raise ValueError(
                f"a distribution needs cv to hold out at least {_FEWEST_ROWS // 2} rows"
            )
        residuals = Residuals.of(problem.training, np.concatenate(held_out), mean, scores)
        groups = _groups(held_out) if problem.folds else None
        if len(scores) > _MOST_RESIDUALS:
            kept = np.sort(np.random.default_rng(seed).permutation(len(scores))[:_MOST_RESIDUALS])
            residuals, groups = residuals.select(kept), None if groups is None else groups[kept]
        stage = SecondStage(problem.training, residuals, groups, seed, jobs, progress)
        calibrating = None
        if validation is not None:
            data = validation.dataset()
            scores = _core.scores_on(mean, data, jobs)
            calibrating = Residuals.of(validation, data.positions(), mean, scores)
        model = stage.attach_to(mean, calibrating)
        # Last, since a fit that fails leaves the earlier model in place.
        targets = problem.training.targets[problem.training.dataset().positions()]
        self._counts = bool((targets == np.round(targets)).all())
        return model

    def _cross_fit(
        self, problem: Problem, seed: int, jobs: int, progress: Progress | None
    ) -> tuple[list[Indices], Floats]:
        """Each fold's held-out positions, and their scores from a fit on the fold's other rows."""
        sample = problem.training
        data = sample.dataset()
        folds = _folds(len(data))
        count = math.ceil(_ENOUGH_RESIDUALS * folds / len(data))
        held_out, scores = [], []
        for train, rows in problem.folds or _core.random_folds(data, folds, count, seed):
            if not sample.can_fit(train):
                continue
            weights = np.zeros(sample.table.rows)
            weights[train] = 1 if sample.weights is None else sample.weights[train]
            part = Problem(problem.source, replace(sample, weights=weights), problem.head)
            model = self._mean_estimator()._learn(part, seed, jobs, progress)
            held_out.append(sample.dataset(rows).positions())
            scores.append(_core.scores_on(model, sample.dataset(rows), jobs))
        return held_out, np.concatenate(scores)


def _folds(rows: int) -> int:
    """A model of fewer rows errs more and widens the intervals, so folds are small when cheap."""
    return 10 if rows >= 2 * _ENOUGH_RESIDUALS else 5


def _groups(held_out: list[Indices]) -> Indices:
    """Keeps each split's rows together, in at most five groups. A lone split is cut in order."""
    if len(held_out) == 1:
        return np.arange(len(held_out[0])) * 3 // len(held_out[0])
    numbers = np.arange(len(held_out)) * min(_MOST_GROUPS, len(held_out)) // len(held_out)
    return numbers.repeat([len(rows) for rows in held_out])
