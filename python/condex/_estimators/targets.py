"""Regressors and classifiers: how each reads y, makes its loss and predicts."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from condex import _core
from condex._estimators import checks
from condex._estimators.supervised import Given, Supervised
from condex._input import columns
from condex._input.columns import to_array
from condex._input.vectors import read_numbers, read_weights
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

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Array:
        """Each row's most likely class; shape (rows,)."""
        codes = self._run(X, offset, _core.Output.prediction)
        labels: Array = self.classes_[codes.astype(np.intp)]
        return labels

    @available_if(lambda self: link_of(self.loss) != _core.Link.identity)
    def predict_proba(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's class probabilities; shape (rows, classes), in the order of `classes_`."""
        return self._run(X, offset, _core.Output.probabilities)

    def decision_function(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's raw scores; shape (rows,) for two classes, else (rows, classes)."""
        return self._run(X, offset, _core.Output.scores)

    def score(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        offset: ColumnLike | None = None,
    ) -> float:
        """The share of rows whose class is predicted right. The arguments are given as to `fit`."""
        return self._score(accuracy_score, Given(X, y, sample_weight, offset))

    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, Array]:
        labels = column_or_1d(to_array(y, what), warn=True)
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
        return _core.Objective.classification(self._loss_name(), len(classes))

    def _class_factors(self, targets: Floats, classes: Array | None, team: Team) -> Floats | None:
        if self.class_weight is None:
            return None
        assert classes is not None
        factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if isinstance(self.class_weight, str):
            counts = team.sum(np.bincount(targets.astype(np.intp), minlength=len(classes)))
            factors = counts.mean() / np.maximum(counts, 1)
        return read_weights(factors, len(classes), "class_weight")
