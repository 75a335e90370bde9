"""The whole conditional distribution of y, as an operator on functions of y."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from condex import _core
from condex._config import native_jobs
from condex._estimators.blend import Regressor
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Given
from condex._estimators.targets import NumericTargets, SupervisedRegressor
from condex._fit.distribution import DistributionLearner
from condex._fit.learner import Learner, Problem
from condex._fit.sample import Sample
from condex._input.source import Source
from condex._input.tables import take_columns
from condex._input.vectors import read_numbers
from condex._model.distribution import DistributionQueries, RowDistributions
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike

# Targets that cannot be negative get a log link if their standard deviation is this share of their
# mean. A mean fitted by least squares would then stray below zero.
_SKEWED = 0.75
# So do positive targets that a lognormal fits better than a normal, by this log likelihood a row.
_MORE_LOGNORMAL = 0.02
# The power of the mean by which their variance grows. Unlike a gamma's 2, the second still takes a
# zero in `y_val`.
_SKEWED_POWER, _LOGNORMAL_POWER = 1.5, 1.9


@with_shared_doc()
class ConditionalDistribution(DistributionQueries, NumericTargets):
    """Fit once, then ask for E[g(Y) | x] for any g, or for the CDF, density, quantiles or draws.

    A regressor gives the mean, which `predict` returns. Point masses and a mixture of normals are
    then fitted around it, on rows that it held out. Counts stay whole, amounts keep their sign and
    their zeros, and shares stay between 0 and 1.

    Parameters
    ----------
    estimator : a condex regressor, optional
        The model of the mean, which is cloned. By default it is `Regressor()`, with the Tweedie
        loss if y is never negative and is skewed.
    categorical_features, exposure, time, cv : optional
        As in `Regressor`, and by default those of `estimator`. The shape is learnt from the rows
        that `cv` holds out. Intervals are calibrated on them, or on `X_val`, which serves nothing
        else.
    {running}

    Attributes
    ----------
    model_ : Model
        It answers all that the estimator does.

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
    _exposed_outputs = slice(1)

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

    def fit(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        event: ColumnLike | None = None,
        offset: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        X_val: TableLike | None = None,
        y_val: ColumnLike | None = None,
        sample_weight_val: ColumnLike | None = None,
        event_val: ColumnLike | None = None,
        offset_val: ColumnLike | None = None,
    ) -> Self:
        """Fit the distribution. The arguments are those of `Regressor.fit`, and two more.

        Parameters
        ----------
        event : array of shape (rows,), optional
            True or 1 where y, such as a lifetime, was seen; and false or 0 where it is only known
            to be larger. The estimator then learns relative risks, whatever its loss. The link is
            the logarithm, so an offset is the log of an exposure.
        event_val : array, optional
            The same for `y_val`.
        """
        if (event_val is None) == (event is not None and X_val is not None):
            raise ValueError("event_val must be given if and only if event and X_val are")
        if event is not None:
            X, y = _with_events(X, y, event, "")
        if event_val is not None:
            X_val, y_val = _with_events(X_val, y_val, event_val, "_val")
        super().fit(
            X,
            y,
            sample_weight,
            offset=offset,
            groups=groups,
            X_val=X_val,
            y_val=y_val,
            sample_weight_val=sample_weight_val,
            offset_val=offset_val,
        )
        return self

    def _distributions(self, X: TableLike, offset: ColumnLike | None) -> RowDistributions:
        rows = self._fitted_model()._distributions(X, offset, type(self).__name__)
        return replace(rows, jobs=native_jobs(self.n_jobs))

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

    def _read(
        self, source: Source, training: Given, validation: Given | None, schema: _core.Schema | None
    ) -> tuple[Sample, Problem, Array | None]:
        reader = self
        if self.estimator is None and training.offset is not None:
            # What an offset means depends on the link, so the targets may not choose that.
            reader = copy.copy(self).set_params(estimator=Regressor())
        return NumericTargets._read(reader, source, training, validation, schema)

    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, None]:
        targets, _ = super()._read_targets(y, what, classes, team)
        if targets.size != len(targets) and not isinstance(y, _Censored):
            raise ValueError(f"{what} must have one output, but has shape {targets.shape}")
        return targets, None

    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective:
        if targets.size != len(targets):
            return _core.Objective.regression("poisson", 2)  # Only its link is read.
        if self.estimator is None and (power := _tweedie_power(targets, team)):
            return _core.Objective.regression("tweedie", tweedie_power=power)
        return self._mean_estimator()._make_loss(targets, classes, team)

    def _learner(self, sample: Sample, problem: Problem) -> Learner:
        return self._mean_estimator()._learner(sample, problem)

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        allows_zero = self._mean_estimator().loss in ("poisson", "tweedie")
        return DistributionLearner(self._learner, allows_zero).fit(sample, problem)


class _Censored(np.ndarray[Any, np.dtype[np.float64]]):
    """Targets with their events as a second column, so that whatever moves rows moves both."""


def _with_events(
    X: TableLike, y: ColumnLike | None, event: ColumnLike, tag: str
) -> tuple[TableLike, _Censored]:
    X, [y, event] = take_columns(X, {f"y{tag}": y, f"event{tag}": event})
    if y is None:
        raise ValueError(f"event{tag} needs y{tag}")
    targets, events = read_numbers(y, f"y{tag}"), read_numbers(event, f"event{tag}")
    if targets.ndim != 1 or events.shape != targets.shape:
        raise ValueError(
            f"y{tag} and event{tag} must each have one value for each row, "
            f"but have shapes {targets.shape} and {events.shape}"
        )
    if not np.isin(events, (0, 1)).all():
        raise ValueError(f"event{tag} must be true or 1 where y{tag} was seen, and else false or 0")
    if (targets < 0).any():
        raise ValueError(f"with event{tag}, y{tag} is a time or an amount, and cannot be negative")
    return X, np.column_stack([targets, events]).view(_Censored)


def _tweedie_power(targets: Floats, team: Team) -> float | None:
    """None if the squared error suits them, as it does shares, which have an upper bound too."""
    lowest, highest = team.extremes(targets)
    if not 1 < highest < np.inf or lowest < 0:
        return None

    def moments(values: Floats) -> tuple[float, float]:
        count, total = team.sum(np.array([len(values), values.sum()]))
        squares = np.square(values - total / count).sum()
        return total / count, np.sqrt(team.sum(np.array([squares]))[0] / count)

    mean, deviation = moments(targets / highest)
    if lowest > 0:
        log_mean, log_deviation = moments(np.log(targets) - np.log(highest))
        if deviation > log_deviation * np.exp(log_mean + _MORE_LOGNORMAL):
            return _LOGNORMAL_POWER
    return _SKEWED_POWER if deviation > _SKEWED * mean else None
