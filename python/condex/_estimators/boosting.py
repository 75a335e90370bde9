"""Histogram gradient boosting."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._estimators.constraints import read_interactions, read_monotone
from condex._estimators.signatures import store_parameters, with_shared_doc
from condex._estimators.supervised import Supervised
from condex._estimators.targets import SupervisedClassifier, SupervisedRegressor
from condex._fit.learner import Problem, balancing_shift, shifted
from condex._fit.sample import Sample
from condex._fit.trees import UNLIMITED, Trees, trees_per_round
from condex._input import checks
from condex._input.vectors import read_numbers
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike

# A warm start tells by this many rows of the last fit whether it has seen the new ones.
_REMEMBERED_ROWS = 128

type CustomLoss = Callable[[Floats, Floats], tuple[ColumnLike, ColumnLike]]

_SHARED_DOC = """n_estimators : int or "auto"
        The number of rounds. With early stopping it is the most.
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
    interaction_cst : sequence of sets of columns, "pairwise" or "no_interactions", optional
        Only columns that share a set may interact. They are given by name or position, and those
        in no set form one more.
    {categorical_features}
    early_stopping : bool or "auto"
        Whether held-out rows choose the number of rounds. "auto" means yes if `n_estimators` is
        "auto" or `X_val` is given.
    {time}
    cv : splitter or int, optional
        Early stopping uses its last split. The model is then fitted again on all rows.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, or a function of (y, prediction) to maximize, by which
        held-out rows choose the rounds. By default they go by the loss.
    warm_start : bool
        Whether `fit` adds rounds to the last fit, up to `n_estimators` in all.
    {running}

    Attributes
    ----------
    model_ : condex.Model
    n_estimators_ : int
        The number of rounds in the model.
    learning_rate_ : float
    history_ : dict of arrays
        "training_loss", and with early stopping "held_out_loss": the mean loss before the first
        round and after each one, in the run that chose the number of rounds. With `scoring`, the
        held-out loss is minus that score."""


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
    interaction_cst: Any
    early_stopping: bool | str
    warm_start: bool
    _max_rows = _core.max_boosted_rows
    _stage = "boosting"

    n_estimators_: int
    learning_rate_: float
    history_: dict[str, Floats]
    _gains: Floats
    _shift: Floats
    _row_hashes: Array
    _rows: int
    _shared: bool

    def _continues(self) -> bool:
        return checks.boolean("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

    def _fixed_schema(self) -> _core.Schema | None:
        return self.model_._core.schema if self._continues() else None

    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective:
        loss: _core.Objective = super()._make_loss(targets, classes, team)  # type: ignore[safe-super]
        return (
            _customized(loss, self.loss, targets.shape[1:], team) if callable(self.loss) else loss
        )

    def _tunes(self, validated: bool = False) -> bool:
        measurable = not callable(self.loss) or self.scoring is not None
        if checks.is_auto(self.early_stopping):
            return measurable and (validated or checks.is_auto(self.n_estimators))
        if checks.boolean("early_stopping", self.early_stopping) and not measurable:
            raise ValueError("early_stopping with a custom loss needs scoring, to judge rounds by")
        return bool(self.early_stopping)

    def _learner(self, sample: Sample, problem: Problem) -> Trees:
        def auto_or(check: Callable[..., Any], name: str, *limits: Any, **more: Any) -> Any:
            value = getattr(self, name)
            return None if checks.is_auto(value) else check(name, value, *limits, **more)

        def limit(name: str, lowest: int) -> int:
            value = getattr(self, name)
            return UNLIMITED if value is None else checks.integer(name, value, lowest)

        return Trees(
            rounds=auto_or(checks.integer, "n_estimators", 1),
            learning_rate=auto_or(checks.real, "learning_rate", bounds="()"),
            max_leaves=limit("max_leaf_nodes", 2),
            max_depth=limit("max_depth", 1),
            min_samples_leaf=auto_or(checks.integer, "min_samples_leaf", 1),
            max_bins=auto_or(checks.integer, "max_bins", 2, 255),
            l2=checks.real("l2_regularization", self.l2_regularization),
            subsample=checks.real("subsample", self.subsample, 0, 1, bounds="(]"),
            max_features=auto_or(checks.real, "max_features", 0, 1, bounds="(]"),
            monotone=read_monotone(self.monotonic_cst, sample.schema, problem.head),
            interactions=read_interactions(self.interaction_cst, sample.schema),
            early_stopping=self._tunes(sample.validation is not None),
            shares_trees=self._shares_trees(sample),
            records_loss=True,
        )

    def _shares_trees(self, sample: Sample) -> bool:
        return False

    def _continued(self, trees: Trees, sample: Sample, problem: Problem) -> Trees:
        """The learner that adds to the last fit."""
        done = self.n_estimators_
        if trees.rounds is not None and trees.rounds < done:
            raise ValueError(
                f"n_estimators must be at least the {done} rounds already fitted "
                "when warm_start is set"
            )
        trees = replace(trees, learning_rate=trees.learning_rate or self.learning_rate_)
        rounds = None if trees.rounds is None else trees.rounds - done
        if trees.early_stopping and sample.validation is None:
            found = np.isin(self._row_hashes, _row_hashes(sample.data, problem))
            seen = sample.team.maximum(found * 1.0).mean() * self._rows / len(sample)
            # Rows that the last fit trained on cannot judge it. So folds start afresh, and the
            # earlier rounds count towards their result in proportion to those rows.
            if seen and (folds := trees.stopping_folds(sample, problem)):
                trees = next(trees.fit_folds(sample, folds, problem)).settled
                assert trees.rounds is not None
                rounds = np.clip(trees.rounds - round(done * min(seen, 1)), 0, rounds)
        return replace(trees, rounds=rounds, earlier=shifted(self.model_._core, -self._shift))

    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        trees, continues = self._learner(sample, problem), self._continues()
        fit = (self._continued(trees, sample, problem) if continues else trees).fit(sample, problem)
        shift, history = balancing_shift(fit.model, sample, problem), fit.history
        hashes = _row_hashes(sample.data.sample(_REMEMBERED_ROWS), problem)
        if continues:
            for name in history.keys() & self.history_.keys():
                history[name] = np.r_[self.history_[name][: self.n_estimators_], history[name]]
        assert fit.settled.learning_rate is not None
        self.history_, self._shift, self._row_hashes = history, shift, hashes
        self.n_estimators_ = int(fit.rounds.max()) + (self.n_estimators_ if continues else 0)
        self._rows, self._shared = len(sample), fit.settled.shares_trees
        self.learning_rate_ = fit.settled.learning_rate
        self._gains = fit.gains + (self._gains if continues else 0)
        return shifted(fit.model, shift)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        self._fitted_model()
        shares: Floats = self._gains / (self._gains.sum() or 1)
        return shares

    def _keep_rows(self, sample: Sample) -> None:
        """The gains take the place of rows."""

    def _stages(
        self, X: TableLike, offset: ColumnLike | None, output: _core.Output
    ) -> Iterator[Floats]:
        """The output after each round. One round's scores are the next one's offsets."""
        model, jobs = self._fitted_model(), native_jobs(self.n_jobs)
        table, scores = model._read(X, offset, type(self).__name__)
        for done in range(1, self.n_estimators_ + 1):
            one_round = _core.forest_rounds(model._core, done - 1, done)
            scores = one_round.predict(table, scores, _core.Output.unit_scores, jobs)
            head = _core.forest_rounds(model._core, done, done)
            yield model._shaped(head.predict(table, scores, output, jobs))


def _row_hashes(data: _core.Dataset, problem: Problem) -> Array:
    hashes: Array = np.add(*_core.row_hashes(data, problem.jobs))
    return hashes


def _customized(
    built_in: _core.Objective, loss: CustomLoss, row_shape: tuple[int, ...], team: Team
) -> _core.Objective:
    """The objective with a user's derivatives, which are checked."""

    def derivatives(targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
        targets = targets.reshape(-1, *row_shape)
        shape = targets.shape if built_in.outputs == 1 else (len(targets), built_in.outputs)
        pair = loss(targets, scores.reshape(shape))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError("a custom loss must return a pair: gradients and Hessians")
        gradients, hessians = (read_numbers(part, "a custom loss's result") for part in pair)
        for name, values in (("gradients", gradients), ("Hessians", hessians)):
            if values.shape != shape:
                raise ValueError(f"the custom loss's {name} have shape {values.shape}, not {shape}")
            if not np.isfinite(values).all():
                raise ValueError(f"the custom loss's {name} contain NaN or infinity")
        slopes, curves = team.sum(np.array([gradients.any(), hessians.any()], int))
        if (hessians < 0).any() or (slopes and not curves):
            raise ValueError("the custom loss's Hessians must not be negative, nor all zero")
        return gradients, hessians

    return built_in.with_derivatives(derivatives)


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
    {exposure}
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
        exposure: str | int | None = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = Trees.max_leaves,
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        max_bins: int | str = "auto",
        l2_regularization: float = Trees.l2,
        subsample: float = Trees.subsample,
        max_features: float | str = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = None,
        early_stopping: bool | str = "auto",
        time: str | int | None = None,
        cv: Any = None,
        scoring: Any = None,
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
    """Gradient-boosted trees for two or more classes, or several labels.

    Parameters
    ----------
    loss : str or callable
        "log_loss" or "squared_hinge"; or a function from (class numbers, raw scores) to
        (gradients, Hessians), which is called once a round and whose scores are logits.
    {classes}
    multi_strategy : "auto", "multi_output_tree" or "one_output_per_tree"
        With three or more classes, whether a round grows one tree for them all, which takes more
        rounds but far less time, or a tree for each. "auto" shares them if early stopping chooses
        `n_estimators`.
    {shared}

    Examples
    --------
    >>> from condex import BoostingClassifier
    >>> X = [[i] for i in range(40)]
    >>> BoostingClassifier().fit(X, ["low"] * 20 + ["high"] * 20).predict([[3], [30]]).tolist()
    ['low', 'high']
    """

    multi_strategy: str

    def __init__(
        self,
        loss: str | CustomLoss = "log_loss",
        *,
        class_weight: Any = None,
        threshold: float | None = None,
        multi_strategy: str = "auto",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = Trees.max_leaves,
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        max_bins: int | str = "auto",
        l2_regularization: float = Trees.l2,
        subsample: float = Trees.subsample,
        max_features: float | str = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = None,
        early_stopping: bool | str = "auto",
        time: str | int | None = None,
        cv: Any = None,
        scoring: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def staged_predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Iterator[Array]:
        """What `predict` would give after each round."""
        for codes in self._stages(X, offset, _core.Output.prediction):
            yield self._classes_of(codes)

    def staged_predict_proba(
        self, X: TableLike, *, offset: ColumnLike | None = None
    ) -> Iterator[Floats]:
        """What `predict_proba` would give after each round."""
        return self._stages(X, offset, _core.Output.probabilities)

    def _shares_trees(self, sample: Sample) -> bool:
        strategies = "auto", "multi_output_tree", "one_output_per_tree"
        strategy = checks.option("multi_strategy", self.multi_strategy, strategies)
        if strategy == "auto":
            # A given number of rounds means what it does in other libraries.
            chosen = checks.is_auto(self.n_estimators) and self._tunes()
            return self._shared if self._continues() else chosen
        shares = strategy == "multi_output_tree"
        if shares and trees_per_round(sample.loss) > 1:
            raise ValueError(
                "multi_strategy='multi_output_tree' needs loss='log_loss' and one class a row"
            )
        return shares

    def _loss_name(self) -> str:
        return "log_loss" if callable(self.loss) else super()._loss_name()
