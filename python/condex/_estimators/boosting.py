"""Histogram gradient boosting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._estimators import checks
from condex._estimators.boosting_fit import UNLIMITED, BoostingOptions, fit_boosting
from condex._estimators.problem import Problem, Sample
from condex._estimators.progress import Progress
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Supervised
from condex._estimators.targets import SupervisedClassifier, SupervisedRegressor
from condex._input.source import column_positions
from condex._input.vectors import read_numbers, read_offsets
from condex._typing import Array, ColumnLike, Floats, TableLike

CustomLoss = Callable[[Floats, Floats], tuple[ColumnLike, ColumnLike]]

_SHARED_DOC = """n_estimators : int or "auto"
        The number of rounds, each of which adds one tree for each output. With early stopping it
        is the most.
    learning_rate : float or "auto"
        What each tree is multiplied by. "auto" follows from the rows, or from `n_estimators`.
    max_leaf_nodes, max_depth : int or None
        Limits on each tree. The leaf that gains most is split first.
    min_samples_leaf : int or "auto"
        The fewest rows in a leaf, whatever their weights.
    max_bins : int or "auto"
        The most bins into which a column of numbers is cut, up to 255.
    l2_regularization : float
        Added to the sum of a leaf's Hessians.
    subsample : float
        The chance that a round sees a row.
    max_features : float or "auto"
        The chance that a leaf may be split on a feature. "auto" falls as the table widens.
    monotonic_cst : sequence or dict, optional
        For each column, or by name: 1 if the prediction may only rise with it, -1 if it may only
        fall, and 0 otherwise.
    categorical_features : sequence, optional
        Columns of numbers to treat as categories, by name, position or mask. Text and categorical
        columns always are.
    early_stopping : bool or "auto"
        Whether held-out rows choose the number of rounds. "auto" means yes if `n_estimators` is
        "auto" or `X_val` is given.
    cv : splitter or int, optional
        Early stopping uses its last split. The model is then fitted again on all rows.
    warm_start : bool
        Whether `fit` adds rounds to the last fit, up to `n_estimators` in all.
    n_jobs, random_state, verbose
        Threads, the seed and a progress bar. The number of threads never changes the model.

    Attributes
    ----------
    model_ : condex.Model
    n_estimators_ : int
        The number of rounds in the model.
    learning_rate_ : float
    feature_importances_ : array of shape (features,)
        Each column's share of the gain of all splits.
    history_ : dict of arrays
        "training_loss", and with early stopping "held_out_loss": the mean loss before the first
        round and after each one, in the run that chose the number of rounds."""


class _Boosting(Supervised):
    loss: Any
    n_estimators: int | str
    learning_rate: float | str
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int | str
    max_bins: int | str
    l2_regularization: float
    subsample: float
    max_features: float | str
    monotonic_cst: Any
    early_stopping: bool | str
    warm_start: bool
    _most_rows = _core.most_boosted_rows

    n_estimators_: int
    learning_rate_: float
    history_: dict[str, Floats]
    _gains: Floats

    def _continues(self) -> bool:
        return checks.boolean("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

    def _fixed_schema(self) -> _core.Schema | None:
        return self.model_._core.schema if self._continues() else None

    def _options(self, problem: Problem, seed: int) -> BoostingOptions:
        def auto_or(check: Callable[..., Any], name: str, *limits: Any, **more: Any) -> Any:
            value = getattr(self, name)
            return None if checks.is_auto(value) else check(name, value, *limits, **more)

        def limit(name: str, lowest: int) -> int:
            value = getattr(self, name)
            return UNLIMITED if value is None else checks.integer(name, value, lowest)

        rounds = auto_or(checks.integer, "n_estimators", 1)
        rate = auto_or(checks.real, "learning_rate", bounds="()")
        stops = auto_or(checks.boolean, "early_stopping")
        if stops and callable(self.loss):
            raise ValueError("early_stopping needs the loss's value, which a custom loss lacks")
        if stops is None:
            stops = rounds is None or problem.validation is not None
        if self._continues():
            rate = rate or self.learning_rate_
            if rounds is not None and (rounds := rounds - self.n_estimators_) < 0:
                raise ValueError(
                    f"n_estimators must be at least the {self.n_estimators_} rounds already fitted "
                    "when warm_start is set"
                )
        return BoostingOptions(
            rounds=rounds,
            learning_rate=rate,
            max_leaves=limit("max_leaf_nodes", 2),
            max_depth=limit("max_depth", 1),
            min_samples_leaf=auto_or(checks.integer, "min_samples_leaf", 1),
            max_bins=auto_or(checks.integer, "max_bins", 2, 255),
            l2=checks.real("l2_regularization", self.l2_regularization),
            subsample=checks.real("subsample", self.subsample, 0, 1, bounds="(]"),
            max_features=auto_or(checks.real, "max_features", 0, 1, bounds="(]"),
            monotone=read_monotone(self.monotonic_cst, problem),
            early_stopping=stops,
            seed=seed,
        )

    def _learn(
        self, problem: Problem, seed: int, jobs: int, progress: Progress | None
    ) -> _core.Model:
        options = self._options(problem, seed)
        continues = self._continues()
        training = problem.training
        if callable(self.loss):
            training = replace(training, loss=_custom_objective(self.loss, training))
        splits = problem.splits() if options.early_stopping else []
        fit = fit_boosting(
            training.dataset(),
            splits[-1] if splits else None,
            problem.head,
            options,
            jobs=jobs,
            progress=progress,
            earlier=self.model_._core if continues else None,
        )
        losses = {"training_loss": fit.training_loss, "held_out_loss": fit.held_out_loss}
        history = {name: values for name, values in losses.items() if len(values)}
        if continues:
            for name in history.keys() & self.history_.keys():
                history[name] = np.r_[self.history_[name][: self.n_estimators_], history[name]]
        assert fit.options.rounds is not None
        assert fit.options.learning_rate is not None
        self.history_ = history
        self.n_estimators_ = fit.options.rounds + (self.n_estimators_ if continues else 0)
        self.learning_rate_ = fit.options.learning_rate
        self._gains = fit.gains + (self._gains if continues else 0)
        self.feature_importances_ = self._gains / (self._gains.sum() or 1)
        return fit.model

    def _stages(
        self, X: TableLike, offset: ColumnLike | None, output: _core.Output
    ) -> Iterator[Floats]:
        """The output after each round. One round's scores are the next one's offsets."""
        model, jobs = self._fitted_model(), native_jobs(self.n_jobs)
        table, offset = model._read(X, offset, type(self).__name__)
        scores = read_offsets(offset, table.rows, model._core.outputs, "offset")
        for done in range(1, self.n_estimators_ + 1):
            one_round = _core.forest_rounds(model._core, done - 1, done)
            scores = one_round.predict(table, scores, _core.Output.scores, jobs)
            head = _core.forest_rounds(model._core, done, done)
            values = head.predict(table, scores, output, jobs)
            is_flat = values.shape[1] == 1 and not model._core.head.column_shaped
            yield values[:, 0] if is_flat else values


def read_monotone(constraints: Any, problem: Problem) -> tuple[int, ...]:
    """`monotonic_cst` as a sign for each column, or as none if it constrains nothing."""
    if constraints is None:
        return ()
    schema = problem.training.schema
    if isinstance(constraints, Mapping):
        source = problem.source._replace(width=schema.width, names=schema.names)
        signs = np.zeros(schema.width, object)
        signs[column_positions(list(constraints), source, "monotonic_cst")] = [
            *constraints.values()
        ]
    else:
        signs = np.asarray(constraints, object)
    if signs.shape != (schema.width,) or not all(sign in (-1, 0, 1) for sign in signs):
        raise ValueError(f"monotonic_cst must give -1, 0 or 1 for each of {schema.width} columns")
    if not signs.any():
        return ()
    if len(problem.head.classes) > 2:
        raise ValueError("monotonic_cst has no meaning with more than two classes")
    return tuple(map(int, signs))


def _custom_objective(loss: CustomLoss, sample: Sample) -> _core.Objective:
    """The sample's objective with a user's derivatives, which are checked."""

    def derivatives(targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
        targets = targets.reshape(-1, *sample.targets.shape[1:])
        shape = targets.shape if sample.loss.outputs == 1 else (len(targets), sample.loss.outputs)
        pair = loss(targets, scores.reshape(shape))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError("a custom loss must return a pair: gradients and Hessians")
        gradients, hessians = (read_numbers(part, "a custom loss's result") for part in pair)
        for name, values in (("gradients", gradients), ("Hessians", hessians)):
            if values.shape != shape:
                raise ValueError(f"the custom loss's {name} have shape {values.shape}, not {shape}")
            if not np.isfinite(values).all():
                raise ValueError(f"the custom loss's {name} contain NaN or infinity")
        slopes, curves = sample.team.sum(np.array([gradients.any(), hessians.any()], int))
        if (hessians < 0).any() or (slopes and not curves):
            raise ValueError("the custom loss's Hessians must not be negative, nor all zero")
        return gradients, hessians

    return sample.loss.with_derivatives(derivatives)


@with_shared_doc(_SHARED_DOC)
class BoostingRegressor(_Boosting, SupervisedRegressor):
    """Gradient-boosted trees for regression, with one or many outputs.

    Parameters
    ----------
    loss : str or callable
        "squared_error", "absolute_error", "quantile", "huber", "poisson", "gamma" or "tweedie"; or
        a function from (y, raw scores) to (gradients, Hessians), which is called once a round.
    quantile, huber_delta, tweedie_power
        The parameters of those losses.
    {shared}

    Examples
    --------
    >>> from condex import BoostingRegressor
    >>> X = [[i] for i in range(40)]
    >>> BoostingRegressor().fit(X, [0] * 20 + [1] * 20).predict([[3], [30]]).round(2)
    array([0., 1.])
    """

    def __init__(
        self,
        loss: str | CustomLoss = "squared_error",
        *,
        quantile: float = 0.5,
        huber_delta: float | str = "auto",
        tweedie_power: float = 1.5,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        max_bins: int | str = "auto",
        l2_regularization: float = 2.0,
        subsample: float = 0.8,
        max_features: float | str = "auto",
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        early_stopping: bool | str = "auto",
        cv: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def staged_predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Iterator[Floats]:
        """What `predict` would give after each round."""
        return self._stages(X, offset, _core.Output.prediction)

    def _loss_name(self) -> str:
        return "squared_error" if callable(self.loss) else super()._loss_name()


@with_shared_doc(_SHARED_DOC)
class BoostingClassifier(_Boosting, SupervisedClassifier):
    """Gradient-boosted trees for two or more classes.

    Parameters
    ----------
    loss : str or callable
        "log_loss" or "squared_hinge"; or a function from (class numbers, raw scores) to
        (gradients, Hessians), which is called once a round and whose scores are logits.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    {shared}

    Examples
    --------
    >>> from condex import BoostingClassifier
    >>> X = [[i] for i in range(40)]
    >>> BoostingClassifier().fit(X, ["low"] * 20 + ["high"] * 20).predict([[3], [30]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        loss: str | CustomLoss = "log_loss",
        *,
        class_weight: Any = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        max_bins: int | str = "auto",
        l2_regularization: float = 2.0,
        subsample: float = 0.8,
        max_features: float | str = "auto",
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        early_stopping: bool | str = "auto",
        cv: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def staged_predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Iterator[Array]:
        """What `predict` would give after each round."""
        for codes in self._stages(X, offset, _core.Output.prediction):
            yield self.classes_[codes.astype(np.intp)]

    def staged_predict_proba(
        self, X: TableLike, *, offset: ColumnLike | None = None
    ) -> Iterator[Floats]:
        """What `predict_proba` would give after each round."""
        return self._stages(X, offset, _core.Output.probabilities)

    def _loss_name(self) -> str:
        return "log_loss" if callable(self.loss) else super()._loss_name()
