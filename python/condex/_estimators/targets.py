"""Regressors and classifiers: how each reads y, makes its loss and predicts."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from condex import _core
from condex._estimators.supervised import Given, Supervised
from condex._fit.sample import Sample
from condex._input import checks, columns
from condex._input.columns import to_array
from condex._input.labels import labels_of
from condex._input.vectors import read_numbers, read_weights
from condex._model import Model
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike

_FEW_CLASSES = 1000


def link_of(loss: object) -> _core.Link | None:
    """The link of the built-in loss with this name, if there is one."""
    objective = _core.Objective.named(str(loss))
    return objective.link if objective else None


class NumericTargets(RegressorMixin, Supervised):
    """Reads and predicts numbers."""

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's prediction; shape (rows,), or (rows, outputs) if y had two axes."""
        return self._run(X, offset, _core.Output.prediction)

    def score(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        offset: ColumnLike | None = None,
    ) -> float:
        """R², averaged over the outputs. The arguments are given as to `fit`."""
        return self._score(r2_score, Given(X, y, sample_weight, offset))

    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, None]:
        targets = read_numbers(y, what)
        if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
            raise ValueError(f"{what} has shape {targets.shape}, not (rows,) or (rows, outputs)")
        return targets, None


class SupervisedRegressor(NumericTargets):
    """A regressor with the shared losses."""

    loss: Any
    quantile: float
    huber_delta: float | str
    tweedie_power: float

    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective:
        delta = 0.0
        if not checks.is_auto(self.huber_delta):
            delta = checks.real("huber_delta", self.huber_delta, bounds="()")
        return _core.Objective.regression(
            self._loss_name(),
            outputs=1 if targets.ndim == 1 else targets.shape[1],
            quantile=checks.real("quantile", self.quantile, 0, 1, bounds="()"),
            tweedie_power=checks.real("tweedie_power", self.tweedie_power, 1, 2, bounds="[]"),
            huber_delta=delta,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = link_of(self.loss) == _core.Link.log
        return tags


class SupervisedClassifier(ClassifierMixin, Supervised):
    loss: Any
    class_weight: Any
    threshold: float | None = None
    # With several labels, it has the row [0, 1] for each.
    classes_: Array

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Array:
        """Each row's class, the most likely unless there is a threshold; shape (rows,).

        With several labels, 0 or 1 for each; shape (rows, labels).
        """
        return self._classes_of(self._run(X, offset, _core.Output.prediction))

    @available_if(lambda self: link_of(self.loss) != _core.Link.identity)
    def predict_proba(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Probabilities; shape (rows, classes) in the order of `classes_`, or (rows, labels)."""
        return self._run(X, offset, _core.Output.probabilities)

    def decision_function(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's raw scores; shape (rows,) for two classes, else (rows, classes or labels)."""
        return self._run(X, offset, _core.Output.scores)

    def set_threshold(self, threshold: float | None) -> Self:
        """Change `threshold`, also in the fitted model, without fitting again."""
        self.model_ = Model(
            self._with_threshold(self._fitted_model()._core, threshold), self.n_jobs
        )
        self.threshold = threshold
        return self

    def score(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        offset: ColumnLike | None = None,
    ) -> float:
        """The share of rows whose class is predicted right. The arguments are given as to `fit`."""
        return self._score(accuracy_score, Given(X, _dense(y), sample_weight, offset))

    def _classes_of(self, codes: Floats) -> Array:
        labels: Array = np.atleast_2d(self.classes_)[0][codes.astype(np.intp)]
        return labels

    def _head(self, sample: Sample, classes: Array | None, needs_offset: bool) -> _core.Head:
        assert classes is not None
        labels, loss = labels_of(np.atleast_2d(classes)[0].tolist()), sample.loss
        head = _core.Head(loss, labels, False, needs_offset, several_labels=classes.ndim == 2)
        constant = _core.Model.constant(sample.schema, head, np.zeros(loss.outputs))
        return self._with_threshold(constant, self.threshold).head

    @staticmethod
    def _with_threshold(model: _core.Model, threshold: Any) -> _core.Model:
        if threshold is not None:
            if len(model.head.classes) > 2:
                raise ValueError("threshold has no meaning with more than two classes")
            is_margin = model.head.link == _core.Link.identity
            low, high, bounds = (-np.inf, np.inf, "()") if is_margin else (0, 1, "[]")
            threshold = checks.real("threshold", threshold, low, high, bounds=bounds)
        return model.with_threshold(threshold)

    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, Array]:
        labels = to_array(_dense(y), what)
        if labels.ndim == 2 and labels.shape[1] > 1:
            return _read_indicators(labels, what), np.tile([0, 1], (labels.shape[1], 1))
        if classes is not None and classes.ndim == 2:
            raise ValueError(f"{what} has one column, and y has {len(classes)}")
        labels = column_or_1d(labels, warn=True)
        if classes is not None and len(labels) == 0:
            return np.empty(0), classes
        values = columns.from_numpy(labels, what)
        if isinstance(values, columns.Text):
            found, codes = np.unique(np.array(values.dictionary, dtype=object), return_inverse=True)
            codes, missing = codes[values.positions], values.positions < 0
        else:
            missing = ~np.isfinite(values)
        if missing.any():
            raise ValueError(f"{what} contains NaN, infinity or a missing label")
        if not isinstance(values, columns.Text):
            found, codes = np.unique(labels, return_inverse=True)
            found = np.array(found.tolist()) if found.dtype == object else found
            if found.dtype.kind not in "biuf":
                raise ValueError(f"{what} must hold numbers, booleans or text as its labels")
            check_classification_targets(found[[0, -1]] if found.dtype.kind != "f" else values)
            columns.require_exact_labels(found.astype(np.float64), what)
        if classes is None:
            parts = team.share(found)
            if len({part.dtype == object for part in parts}) > 1:
                raise ValueError(f"{what} holds text in some partitions and numbers in others")
            classes = np.unique(np.concatenate(parts))
            if len(classes) < 2:
                raise ValueError(f"{what} has only one class; a classifier needs at least two")
            if len(classes) > max(_FEW_CLASSES, sum(team.share(len(labels))) // 2):
                raise ValueError(
                    f"{what} has {len(classes):,} classes, with under two rows each on average, "
                    "like identifiers or measurements; merge classes, or use a regressor"
                )
        code_of = {label: code for code, label in enumerate(classes.tolist())}
        unknown = [label for label in found.tolist() if label not in code_of]
        if unknown:
            raise ValueError(f"{what} has the class {unknown[0]!r}, which y does not")
        return np.array([code_of[label] for label in found.tolist()], np.float64)[codes], classes

    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective:
        assert classes is not None
        loss = _core.Objective.classification(self._loss_name(), len(classes))
        if classes.ndim == 1:
            return loss
        if loss.link == _core.Link.identity:
            raise ValueError("y has several labels, which need loss='log_loss'")
        if self.class_weight is not None:
            raise ValueError("class_weight has no meaning with several labels; use sample_weight")
        return _core.Objective.several_labels(len(classes))

    def _class_factors(
        self, sample: Sample, weights: Floats | None, classes: Array | None
    ) -> Floats | None:
        if self.class_weight is None:
            return None
        assert classes is not None
        if isinstance(self.class_weight, dict):
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        elif str(self.class_weight) != "balanced":
            raise ValueError(
                f"class_weight must be a dict by class or 'balanced', not {self.class_weight!r}"
            )
        else:
            own = np.bincount(sample.targets.astype(np.intp), weights, len(classes))
            totals = sample.team.sum(own.astype(np.float64))
            factors = np.divide(totals.mean(), totals, out=np.ones(len(totals)), where=totals > 0)
        return read_weights(factors, len(classes), "class_weight")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = link_of(self.loss) != _core.Link.identity
        return tags


def _dense(y: Any) -> Any:
    return y.toarray() if issparse(y) else y


def _read_indicators(labels: Array, what: str) -> Floats:
    values = columns.from_numpy(labels.ravel(), what)
    if isinstance(values, columns.Text) or not ((values == 0) | (values == 1)).all():
        raise ValueError(
            f"{what} has {labels.shape[1]} columns, which as labels must each be 0 or 1 in every "
            "row; for columns of classes, use scikit-learn's MultiOutputClassifier"
        )
    return values.astype(np.float64).reshape(labels.shape)
