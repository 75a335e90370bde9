"""Nyström kernel models, solved by damped Newton steps."""

from dataclasses import replace
from typing import Any, Literal, Self, overload
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from condex import _core
from condex._config import native_jobs, warn
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Given, Supervised
from condex._estimators.targets import SupervisedClassifier, SupervisedRegressor
from condex._fit.callbacks import joined
from condex._fit.kernel import Kernel
from condex._fit.kernel_batches import RunningEquations
from condex._fit.learner import Problem, balancing_shift, shifted
from condex._fit.sample import Sample
from condex._fit.standard_error import Evidence, StandardErrors
from condex._input import checks
from condex._input.first_batch import check_batch
from condex._input.kernel_parameters import read_landmarks, read_length_scales
from condex._input.tables import open_table
from condex._model import Model
from condex._typing import Array, ColumnLike, Floats, TableLike

# Kept beside the estimators, so that predicting changes none and a pickle does not grow.
_STANDARD_ERRORS = WeakKeyDictionary[Model, StandardErrors]()

_SHARED_DOC = """kernel : {"matern32", "matern12", "matern52", "rbf", "auto"}
        The smoothness of the fitted function. "auto" chooses it by leave-one-out error.
    n_landmarks : int or "auto"
        The size of the model, to which the time to predict is proportional. "auto" takes up to
        4,000, and fewer where the data supports few parameters.
    landmarks : str or table
        "kmeans", "kmeans++", "uniform", "kernel_kmeans++", "leverage" or "rpcholesky"; or the rows
        to use, with X's columns and units.
    length_scale : "auto", "median", float or array of shape (features,)
        As in scikit-learn's `Matern` and `RBF`, applied after standardizing. "auto" learns a
        metric from the data, and "median" is the median distance between landmarks.
    penalty : float or "auto"
        The objective is the weighted mean loss plus `penalty / 2` times the function's squared
        norm. "auto" chooses it by leave-one-out error or on held-out rows.
    standardize : bool
        Whether to give numeric columns unit variance first.
    fit_intercept : bool
        Whether to add a constant, which is not penalized.
    damping : {"auto", "classic"}
        "auto" damps steps in function space, and only when they fail. "classic" adds μI,
        starting from μ = trace(H) / m.
    tol, prediction_tol : float
        The fit stops only when the gradient's norm has fallen to `tol` of its start, and the last
        step moved no probed prediction by more than `prediction_tol` of the target's range.
    max_iter : int
        The most Newton steps in one solve. Reaching it gives a `ConvergenceWarning`.
    precision : {"auto", "float32", "float64"}
        That of the kernel's values. "auto" uses float32 only where its error is negligible.
    {categorical_features}
    {time}
    cv : int or splitter, optional
        How to hold rows out when choosing the metric and the penalty; its last few splits count.
    {running}

    Attributes
    ----------
    model_ : Model
    kernel_ : str
    penalty_ : float
    landmarks_ : array of shape (landmarks, encoded features)
        In X's units. Categories and missing-value indicators appear as their encoded features.
    landmark_indices_ : array of shape (landmarks,) or None
        The landmarks' positions in X, if they were chosen among its rows.
    length_scale_ : array of shape (encoded features,)
        In X's units: the distance along each feature alone that makes one unit for the kernel.
        For a heavy-tailed column it holds near the median, and grows away from it.
    coef_ : array of shape (landmarks,) or (landmarks, outputs)
    intercept_ : float or array of shape (outputs,)
    history_ : dict of arrays
        For each Newton step of the final solve: `objective`, `residual` (the gradient's norm, as a
        share of its start), `prediction_change`, `damping`, `jitter`, `step_length` (0 for a
        discarded step) and `hessian_products`.
    stop_reason_ : {"converged", "max_iter", "callback"}
    n_iter_ : int
    solver_ : {"direct", "sketched"}
    precision_ : {"float32", "float64"}
        The precision in which the model predicts."""


class _KernelLearner(Supervised):
    kernel: str
    n_landmarks: int | str
    landmarks: Any
    length_scale: Any
    penalty: float | str
    standardize: bool
    fit_intercept: bool
    damping: str
    tol: float
    prediction_tol: float
    max_iter: int
    precision: str
    landmark_indices_: Array | None
    _stage = "Newton steps"

    def _design_options(self, schema: _core.Schema) -> _core.DesignOptions:
        shapes = _core.KernelShape.__members__
        options = _core.DesignOptions()
        options.shape = shapes.get(checks.option("kernel", self.kernel, [*shapes, "auto"]))
        options.standardize = checks.boolean("standardize", self.standardize)
        if not checks.is_auto(self.n_landmarks):
            options.n_landmarks = checks.integer("n_landmarks", self.n_landmarks, 1)
        if isinstance(self.landmarks, str):
            options.use_method(self.landmarks)
        else:
            options.use_landmarks(read_landmarks(self.landmarks, schema), schema)
        if not isinstance(self.length_scale, str):
            options.use_length_scales(read_length_scales(self.length_scale, schema.width))
        elif checks.option("length_scale", self.length_scale, ["auto", "median"]) == "median":
            options.use_median_scale()
        return options

    def _newton_options(self, seed: int) -> _core.NewtonOptions:
        precisions = _core.Precision.__members__
        precision = checks.option("precision", self.precision, ["auto", *precisions])
        return _core.NewtonOptions(
            classic=checks.option("damping", self.damping, ["auto", "classic"]) == "classic",
            fit_intercept=checks.boolean("fit_intercept", self.fit_intercept),
            tol=checks.real("tol", self.tol),
            prediction_tol=checks.real("prediction_tol", self.prediction_tol),
            max_iter=checks.integer("max_iter", self.max_iter, 1),
            precision=precisions.get(precision),
            seed=seed,
        )

    def _tunes(self) -> bool:
        return any(map(checks.is_auto, (self.kernel, self.length_scale, self.penalty)))

    def _takes_calendar(self) -> bool:
        """Only a learnt metric can weigh a date's parts against the other columns."""
        learnt = checks.is_auto(self.length_scale) and isinstance(self.landmarks, str)
        return learnt and bool(self.standardize) and checks.is_auto(self.damping)

    def _learner(self, sample: Sample, problem: Problem) -> Kernel:
        newton = self._newton_options(problem.resampling.seed)
        return Kernel(self._design_options(sample.schema), newton, self._fixed_penalty())

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        model, _ = self._fit_kernel(self._learner(sample, problem), sample, problem)
        self.__dict__.pop("_equations", None)
        return model

    def _fixed_penalty(self) -> float | None:
        return (
            None if checks.is_auto(self.penalty) else checks.real("penalty", self.penalty, 0, 1e100)
        )

    def _fit_kernel(
        self, kernel: Kernel, sample: Sample, problem: Problem
    ) -> tuple[_core.Model, _core.KernelFit]:
        fit = kernel.solve(sample, problem).summary
        model = fit.model
        # A given penalty asks for the minimum of the stated objective, and nothing else.
        if kernel.penalty is None and self.fit_intercept:
            model = shifted(model, balancing_shift(model, sample, problem))
        history = fit.history
        history["residual"] /= fit.start_residual or 1.0
        if fit.stop_reason == "max_iter":
            warn(
                f"the fit did not converge in max_iter={self.max_iter} steps: the residual is "
                f"{history['residual'][-1]:.2g} of its start (tol={self.tol}), and predictions "
                f"last moved by {history['prediction_change'][-1]:.2g} of the target's range "
                f"(prediction_tol={self.prediction_tol}); raise max_iter or the penalty",
                ConvergenceWarning,
            )
        self._describe(fit.expansion, model.intercept)
        if sample.origins is not None and self.landmark_indices_ is not None:
            self.landmark_indices_ = sample.origins[self.landmark_indices_]
        self.history_ = history
        self.n_iter_ = len(history["residual"])
        self.stop_reason_ = fit.stop_reason
        self.penalty_ = fit.penalty
        self.solver_ = "direct" if fit.direct else "sketched"
        return model, fit

    def _describe(self, expansion: _core.KernelExpansion, intercept: Floats) -> None:
        metric = expansion.metric
        points: Array = expansion.landmarks
        stretch: Array = np.ones_like(metric.scales)
        if metric.mixing.size:
            mixing = metric.mixing.reshape(len(stretch), -1).T
            points, stretch = np.linalg.solve(mixing, points.T).T, np.linalg.norm(mixing, axis=0)
        ignored = metric.scales == 0
        scales = np.where(ignored, 1, metric.scales)
        self.landmarks_ = expansion.decompress(metric.centre + points / scales).reshape(
            points.shape
        )
        rows = expansion.landmark_rows
        self.landmark_indices_ = rows if rows.size else None
        self.length_scale_ = np.where(ignored, np.inf, 1 / (scales * stretch))
        single = len(intercept) == 1
        self.coef_ = expansion.coefficients[0] if single else expansion.coefficients.T
        self.intercept_ = float(intercept[0]) if single else intercept
        self.kernel_ = expansion.shape.name
        self.precision_ = expansion.precision.name


@with_shared_doc(_SHARED_DOC)
class KernelRegressor(SupervisedRegressor, _KernelLearner):
    """Kernel regression on landmarks: f(x) = b + Σ βⱼ k(x, zⱼ).

    Several outputs share the landmarks and one factorization.

    Parameters
    ----------
    loss : str
        "squared_error", "huber", "absolute_error" or "quantile"; or, with a log link, "poisson",
        "gamma" or "tweedie". The absolute and quantile losses are slightly smoothed.
    quantile : float
        The level of the quantile loss.
    huber_delta : float or "auto"
        Where Huber's loss turns linear. "auto" is 1.345 times the residuals' robust spread.
    tweedie_power : float
        From 1 (Poisson) to 2 (gamma).
    {exposure}
    {shared}

    Examples
    --------
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = KernelRegressor().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        huber_delta: float | str = "auto",
        tweedie_power: float = 1.5,
        exposure: str | int | None = None,
        kernel: str = "matern32",
        n_landmarks: int | str = "auto",
        landmarks: Any = "kmeans",
        length_scale: Any = "auto",
        penalty: float | str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        damping: str = "auto",
        tol: float = 1e-4,
        prediction_tol: float = 5e-3,
        max_iter: int = 50,
        precision: str = "auto",
        categorical_features: Any = None,
        time: str | int | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    @overload
    def predict(
        self, X: TableLike, *, offset: ColumnLike | None = ..., return_std: Literal[False] = ...
    ) -> Floats: ...
    @overload
    def predict(
        self, X: TableLike, *, offset: ColumnLike | None = ..., return_std: Literal[True]
    ) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: TableLike, *, offset: ColumnLike | None = None, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Each row's prediction; shape (rows,), or (rows, outputs) if y had two axes.

        With `return_std`, also its standard error, which grows away from the data and leaves out
        the noise of y. The first such call factors a matrix of landmarks², and keeps it.
        """
        if not return_std:
            return super().predict(X, offset=offset)
        model, jobs = self._fitted_model(), native_jobs(self.n_jobs)
        table, offsets = model._read(X, offset, type(self).__name__)
        means = model._run(table, offsets, _core.Output.prediction, jobs)
        if model not in _STANDARD_ERRORS:
            found = StandardErrors(model._core, self._evidence, self.penalty_, jobs)
            _STANDARD_ERRORS[model] = found
        errors = _STANDARD_ERRORS[model](table, jobs)
        return means, errors.reshape(means.shape) * (
            means if model._core.head.link == _core.Link.log else 1
        )

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        model = super()._learn(sample, problem)
        self._evidence = self._evidence_of(model, sample, problem)
        return model

    def _evidence_of(self, model: _core.Model, sample: Sample, problem: Problem) -> Evidence:
        return Evidence.of(model, len(self.landmarks_), self.fit_intercept, sample, problem.jobs)

    def _takes_batches(self) -> bool:
        objective = _core.Objective.named(str(self.loss))
        if not (objective and objective.quadratic):
            raise AttributeError("partial_fit needs loss='squared_error'")
        return self._is_fresh_or_has("_equations")

    @available_if(_takes_batches)
    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        offset: ColumnLike | None = None,
    ) -> Self:
        """Add a batch of rows. The model is then the exact solution on all the batches so far.

        The first batch settles whatever the parameters leave to the data: categories, scaling,
        metric, landmarks, and the penalty times the total weight. So make it large and typical: a
        later batch is refused if it has a new label, or varies in a column that was constant. It
        keeps landmarks² numbers, however many rows there have been.
        """
        self._newton_options(0)  # Checks parameters that may have been set between batches.
        earlier: RunningEquations | None = self.__dict__.get("_equations")
        schema = None if earlier is None else self.model_._core.schema
        given = Given(X, y, sample_weight, offset).with_values()
        source = open_table(given.X)
        batch, problem, _ = self._read(source, given, None, schema)
        jobs = problem.jobs
        left_to_data = isinstance(self.landmarks, str) or checks.is_auto(self.length_scale)
        first = None if earlier is None else self._first_batch
        fixed_design = not (left_to_data or self.standardize)
        first = check_batch(first, batch.data, batch.schema, jobs, fixed=fixed_design)
        if earlier is None:
            kernel = replace(self._learner(batch, problem), keeps_equations=True)
            with joined(self.verbose) as callback:
                model, fit = self._fit_kernel(kernel, batch, replace(problem, callback=callback))
            penalty = fit.penalty
            equations = RunningEquations.of(batch, fit.equations)
        else:
            model = self.model_._core
            if model.head.needs_offset != (offset is not None):
                raise ValueError("either every batch has an offset, or none has")
            equations = earlier.including(batch, model, jobs)
            penalty = self.penalty_ * earlier.weight / equations.weight
        if (fixed := self._fixed_penalty()) is not None:
            penalty = fixed
        precision = _core.Precision.__members__.get(self.precision)
        model, expansion, gradient = _core.solve_normal_equations(
            model, *equations[1:], penalty, self.fit_intercept, precision, batch.data, jobs
        )
        self._describe(expansion, model.intercept)
        evidence = self._evidence_of(model, batch, problem)
        self._evidence = evidence if earlier is None else self._evidence.including(evidence)
        self._equations = equations._replace(gradient=gradient)
        self._first_batch: Floats = first
        self.penalty_, self.solver_ = penalty, "direct"
        named = hasattr(self, "feature_names_in_") if earlier else source.has_text_names
        self._set_model(model, named)
        if earlier is None:
            self._keep_rows(batch)
        return self


@with_shared_doc(_SHARED_DOC)
class KernelClassifier(SupervisedClassifier, _KernelLearner):
    """Kernel classification on landmarks, for two classes or many.

    Parameters
    ----------
    loss : {"log_loss", "squared_hinge"}
        Logistic or softmax; or the squared hinge, which gives no probabilities.
    {classes}
    {shared}

    Examples
    --------
    >>> X = np.linspace(-2, 2, 200)[:, None]
    >>> model = KernelClassifier().fit(X, np.where(np.abs(X[:, 0]) < 1, "in", "out"))
    >>> model.predict([[0.0], [1.8]]).tolist()
    ['in', 'out']
    """

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        class_weight: dict[Any, float] | str | None = None,
        threshold: float | None = None,
        kernel: str = "matern32",
        n_landmarks: int | str = "auto",
        landmarks: Any = "kmeans",
        length_scale: Any = "auto",
        penalty: float | str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        damping: str = "auto",
        tol: float = 1e-4,
        prediction_tol: float = 5e-3,
        max_iter: int = 50,
        precision: str = "auto",
        categorical_features: Any = None,
        time: str | int | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())
