"""The estimators that choose and blend the two learners."""

from dataclasses import replace
from typing import Any

from condex import _core
from condex._estimators import checks
from condex._estimators.boosting import read_monotone
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Supervised
from condex._estimators.targets import SupervisedClassifier, SupervisedRegressor
from condex._fit.blend import Blend
from condex._fit.kernel import Kernel
from condex._fit.learner import Constant, Learner, Problem, balancing_shift, shifted
from condex._fit.sample import Sample
from condex._fit.stack import Stack
from condex._fit.steps import Steps
from condex._fit.trees import Trees, rate_for_rounds
from condex._fit.trend import with_trends

# Enough for accuracy, and few enough that the kernel term stays in cache while serving.
_MAX_LANDMARKS = 3000
_MAX_COORDINATES = 120_000
# A kernel model reads every zero of a sparse table, so a large and wide one is left to the trees.
_NARROW_COLUMNS = 4096
_MAX_WIDE_VALUES = 2e7
# A solve costs the square of the landmarks, so a table of modest size gets fewer.
_LANDMARKS_PER_ROOT_ROW = 16
_MODEST_LANDMARKS = 1500
# Small trees on few columns suit short or noisy tables, and cost little to try.
_SMALL_LEAVES, _SMALL_FEATURES = 12, 0.25

_SHARED_DOC = """monotonic_cst : array of -1, 0 or 1 for each column, or dict by name, optional
        Directions in which the prediction may move. Only trees can promise that, so the blend
        then has no kernel term.
    categorical_features : names, positions or mask, optional
        Numeric columns to treat as categories. Text and categorical columns always are.
    max_trees, n_landmarks : int, optional
        Caps on the model's size, and so on the time to predict. Zero leaves that learner out.
        With `max_trees`, no stumps are added to the kernel model at jumps.
    time : str or int, optional
        The column of dates or numbers that orders the rows, if the model will be asked about later
        ones. Every choice is then judged on rows later than those it was fitted on.
    cv : int or splitter, optional
        How to hold rows out, for tuning and for blending. With `time`, a `TimeSeriesSplit` counts
        distinct times instead of rows. For grouped rows pass `groups` to `fit`.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, or a function of (y, prediction) to maximize, by which
        held-out rows choose rounds and weights. By default they go by the loss.
    n_jobs : int, optional
        Threads; by default all that the process may use. The model does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    model_ : Model
    components_ : dict
        For each of "trees", "small trees", "kernel", "kernel+trees" and "constant" that was fitted
        on all folds, its `weight` in the blend and its own `held_out_loss`."""


class _Blend(Supervised):
    monotonic_cst: Any
    max_trees: int | None
    n_landmarks: int | None
    _max_rows = _core.most_boosted_rows

    def _kernel_options(self, rows: int, width: int) -> _core.DesignOptions | None:
        too_wide = width > _NARROW_COLUMNS and rows * width > _MAX_WIDE_VALUES
        if too_wide and self.n_landmarks is None and self.max_trees != 0:
            return None
        options = _core.DesignOptions()
        options.shape = None
        affordable = max(_MODEST_LANDMARKS, round(_LANDMARKS_PER_ROOT_ROW * rows**0.5))
        options.most_landmarks = min(_MAX_LANDMARKS, affordable)
        options.most_coordinates = _MAX_COORDINATES
        if self.n_landmarks is not None:
            options.most_landmarks = checks.integer("n_landmarks", self.n_landmarks, 0)
        return options if options.most_landmarks > 0 else None

    def _trees(self, monotone: tuple[int, ...], forests: int, outputs: int) -> Trees | None:
        if self.max_trees is None:
            return Trees(monotone=monotone)
        rounds = checks.integer("max_trees", self.max_trees, 0) // (forests * outputs)
        # A short budget needs a rate at which it can be spent.
        rate = rate_for_rounds(rounds) if rounds < 200 else None
        return Trees(rounds, rate, monotone=monotone) if rounds else None

    def _learner(self, sample: Sample, problem: Problem) -> Blend:
        loss, monotone = sample.loss, read_monotone(self.monotonic_cst, sample, problem)
        design = None if monotone else self._kernel_options(len(sample), sample.schema.width)
        trees = self._trees(monotone, 1 if design is None else 2, loss.outputs)
        if trees is None and design is None:
            raise ValueError(
                f"max_trees={self.max_trees} allows no tree for each of {loss.outputs} output(s), "
                "and n_landmarks=0 or monotonic_cst rules out a kernel model"
            )
        candidates: dict[str, Learner] = {}
        if trees is not None:
            candidates["trees"] = trees
            # A few periods or groups are too little to choose a size by.
            if self.max_trees is None and not problem.resampling.splits:
                small = replace(trees, max_leaves=_SMALL_LEAVES, max_features=_SMALL_FEATURES)
                candidates["small trees"] = small
        if design is not None:
            design.ignores_drift = trees is not None
            newton = _core.NewtonOptions(seed=problem.resampling.seed)
            candidates["kernel"] = Kernel(design, newton, keeps_scores=True)
            plain = loss.link == _core.Link.identity and loss.outputs == 1 and not loss.classifies
            if plain and self.max_trees is None:
                candidates["kernel"] = Stack(Steps(), candidates["kernel"])
            if trees is not None:
                candidates["kernel+trees"] = Stack(candidates["kernel"], trees)
        uncapped = trees if self.max_trees is None else None
        candidates["constant"] = Constant()
        return Blend(with_trends(candidates, sample, problem, monotone, uncapped))

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        fit = self._learner(sample, problem).fit(sample, problem)
        model = shifted(fit.model, balancing_shift(fit.model, sample, problem))
        self.components_ = fit.components
        return model


@with_shared_doc(_SHARED_DOC)
class Regressor(SupervisedRegressor, _Blend):
    """Regression with nothing to tune: trees and a kernel model, blended on held-out rows.

    Parameters
    ----------
    loss : str
        "squared_error", "huber", "absolute_error" or "quantile"; or, with a log link, "poisson",
        "gamma" or "tweedie".
    quantile, huber_delta, tweedie_power
        The parameters of those losses.
    exposure : str or int, optional
        The column of X that multiplies the mean, such as years insured. It is not a feature.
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
    """Classification with nothing to tune: trees and a kernel model, blended on held-out rows.

    Parameters
    ----------
    loss : {"log_loss", "squared_hinge"}
        Logistic or softmax; or the squared hinge, which gives no probabilities.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    threshold : float, optional
        With two classes or several labels, the probability from which `predict` says yes; with the
        hinge loss, the score. The saved model keeps it.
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
