"""The estimators that choose among learners, and blend them."""

from typing import Any

from sklearn.utils import estimator_html_repr

from condex import _core
from condex._diagnostics.layout import Section, as_html
from condex._estimators.constraints import read_interactions, read_monotone
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Supervised
from condex._estimators.targets import SupervisedClassifier, SupervisedRegressor
from condex._fit.blend import Blend
from condex._fit.candidates import Limits, candidates
from condex._fit.learner import Problem, balancing_shift, shifted
from condex._fit.sample import Sample
from condex._input import checks

_SHARED_DOC = """monotonic_cst : array of -1, 0 or 1 for each column, or dict by name, optional
        Directions in which the prediction may move. A kernel model cannot promise that, so the
        blend then has none.
    interaction_cst : sequence of sets of columns, "pairwise" or "no_interactions", optional
        Only columns that share a set may interact. This too leaves the kernel model out.
    {categorical_features}
    max_trees, n_landmarks : int, optional
        Caps on the model's size, and so on the time to predict. Zero leaves that learner out.
        `max_trees` also leaves out the additive model, and trees on a trend.
    {time}
    cv : int or splitter, optional
        How to hold rows out, for tuning and for blending. With `time`, a `TimeSeriesSplit` counts
        distinct times instead of rows. For grouped rows pass `groups` to `fit`.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, or a function of (y, prediction) to maximize, by which
        held-out rows choose rounds and weights. By default they go by the loss.
    {running}

    Attributes
    ----------
    model_ : Model
    components_ : dict
        For each candidate that was fitted on all folds, such as "trees", "additive", "kernel" or
        "trend": its `weight` in the blend, its own `held_out_loss`, and a `description`."""


class _Blend(Supervised):
    monotonic_cst: Any
    interaction_cst: Any
    max_trees: int | None
    n_landmarks: int | None
    _max_rows = _core.max_boosted_rows

    def _learner(self, sample: Sample, problem: Problem) -> Blend:
        def cap(name: str, value: int | None) -> int | None:
            return None if value is None else checks.integer(name, value, 0)

        limits = Limits(
            cap("max_trees", self.max_trees),
            cap("n_landmarks", self.n_landmarks),
            read_monotone(self.monotonic_cst, sample.schema, problem.head),
            read_interactions(self.interaction_cst, sample.schema),
        )
        return Blend(candidates(sample, problem, limits))

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        fit = self._learner(sample, problem).fit(sample, problem)
        model = shifted(fit.model, balancing_shift(fit.model, sample, problem))
        self.components_ = fit.components
        return model

    def _html_repr(self) -> str:
        """scikit-learn's notebook view, and what was chosen."""
        chosen = [
            f"{part.weight:.0%} {name}: {part.description}"
            for name, part in getattr(self, "components_", {}).items()
            if part.weight
        ]
        own = as_html([Section("This model blends", bullets=chosen)]) if chosen else ""
        return str(estimator_html_repr(self)) + own


@with_shared_doc(_SHARED_DOC)
class Regressor(SupervisedRegressor, _Blend):
    """Regression with nothing to tune: trees, a kernel model and an additive one, blended.

    Parameters
    ----------
    loss : str
        "squared_error", "huber", "absolute_error" or "quantile"; or, with a log link, "poisson",
        "gamma" or "tweedie".
    quantile, huber_delta, tweedie_power
        The parameters of those losses.
    {exposure}
    {shared}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 6, 300)[:, None]
    >>> model = Regressor().fit(X, np.sin(X[:, 0]) + (X[:, 0] > 4))
    >>> model.predict([[1.5], [5.8]]).round(1)
    array([1. , 0.5])
    """

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        huber_delta: float | str = "auto",
        tweedie_power: float = 1.5,
        exposure: str | int | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = None,
        max_trees: int | None = None,
        n_landmarks: int | None = None,
        time: str | int | None = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())


@with_shared_doc(_SHARED_DOC)
class Classifier(SupervisedClassifier, _Blend):
    """Classification with nothing to tune: trees, a kernel model and an additive one, blended.

    Parameters
    ----------
    loss : {"log_loss", "squared_hinge"}
        Logistic or softmax; or the squared hinge, which gives no probabilities.
    {classes}
    {shared}

    Examples
    --------
    >>> X = [[size] for size in range(100)]
    >>> Classifier().fit(X, ["small"] * 50 + ["large"] * 50).predict([[3], [90]]).tolist()
    ['small', 'large']
    """

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        class_weight: dict[Any, float] | str | None = None,
        threshold: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = None,
        max_trees: int | None = None,
        n_landmarks: int | None = None,
        time: str | int | None = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())
