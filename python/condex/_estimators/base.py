"""What every supervised estimator shares: reading a fit's inputs, and predicting."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from condex import _core
from condex._config import native_jobs
from condex._estimators import checks
from condex._estimators.problem import Given, Problem, Sample, mean_one, user_folds
from condex._estimators.progress import Progress, progress_bar
from condex._input import columns
from condex._input.tables import InPieces, TableReader, read_for_fit, to_array
from condex._input.vectors import read_numbers, read_offsets, read_weights
from condex._model import Model
from condex._paths import PathLike
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike

if TYPE_CHECKING:
    import onnx

_FEW_CLASSES = 1000


class ModelEstimator(BaseEstimator):
    """An estimator whose fit ends in a `Model`."""

    model_: Model
    n_jobs: int | None

    def save(self, path: PathLike) -> None:
        """Write `model_` to a file, which `condex.load` and the C library read."""
        self._fitted_model().save(path)

    def to_onnx(self, path: PathLike | None = None) -> "onnx.ModelProto":
        """`model_` as an ONNX graph, which is also written to `path` if that is given."""
        return self._fitted_model().to_onnx(path)

    def _fitted_model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet") from None

    def _set_model(self, core: _core.Model) -> None:
        self.model_ = Model(core, self.n_jobs)
        self.n_features_in_ = self.model_.n_features
        self.__dict__.pop("feature_names_in_", None)
        if self.model_.feature_names is not None:
            self.feature_names_in_ = np.array(self.model_.feature_names, dtype=object)

    def _run(self, X: TableLike, offset: ColumnLike | None, output: _core.Output) -> Floats:
        model = self._fitted_model()
        table = model._reader.read(X, type(self).__name__)
        return model._run(table, offset, output, native_jobs(self.n_jobs))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Supervised(ModelEstimator, ABC):
    """Reads the inputs of `fit` and hands them to `_learn`."""

    loss: Any
    categorical_features: Any
    cv: Any
    random_state: Any
    verbose: bool
    _most_rows: int | None = None

    def fit(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        offset: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        X_val: TableLike | None = None,
        y_val: ColumnLike | None = None,
        sample_weight_val: ColumnLike | None = None,
        offset_val: ColumnLike | None = None,
    ) -> Self:
        """Fit the model. If the fit fails or is interrupted, the estimator is left as it was.

        Parameters
        ----------
        X : array, sparse matrix, frame, pyarrow dataset or Batches, of shape (rows, features)
            Numbers, booleans, dates, text and categories, any of which may be missing.
        y : array of shape (rows,), or (rows, outputs) for regression
            With a dataset or `Batches`, this and the other columns may be given by name.
        sample_weight : array of shape (rows,), optional
            Only the ratios matter. A row of weight zero is ignored.
        offset : array of shape (rows,) or (rows, outputs), optional
            Added to the raw score, such as log exposure in a count model. Predictions then
            need one too.
        groups : array of shape (rows,), optional
            Passed to `cv`. Without a splitter, whole groups are held out.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to hold out in place of `cv`. They are never trained on.
        """
        if (X_val is None) != (y_val is None) and not isinstance(X_val, InPieces):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None and (sample_weight_val is not None or offset_val is not None):
            raise ValueError("sample_weight_val and offset_val need X_val")
        if X_val is not None and (groups is not None or self._setting("cv") is not None):
            raise ValueError("X_val replaces cv and groups; give one or the other")
        if X_val is not None and (offset is None) != (offset_val is None):
            raise ValueError("with X_val, offset and offset_val must be given together")
        seed, jobs = checks.seed(self.random_state), native_jobs(self.n_jobs)
        validation = None if X_val is None else Given(X_val, y_val, sample_weight_val, offset_val)
        training = Given(X, y, sample_weight, offset, groups)
        problem, classes = self._read_problem(training, validation, self._fixed_schema(), seed)
        with progress_bar(self.verbose) as progress:
            core = self._learn(problem, seed, jobs, progress)
        self._set_model(core)
        if classes is not None:
            self.classes_ = classes
        return self

    def _read_problem(
        self, training: Given, validation: Given | None, schema: _core.Schema | None, seed: int
    ) -> tuple[Problem, Array | None]:
        """The problem and its classes. X must follow `schema`, or if that is None defines one."""
        owner = type(self).__name__
        training = training.opened("")
        if training.y is None:
            raise ValueError(f"{owner} requires y to be passed, but the target y is None")
        source, team = training.X, training.X.team
        if (most := self._setting("_most_rows")) is not None and source.rows > most:
            raise ValueError(f"X has {source.rows:,} rows, and {owner} takes at most {most:,}")
        if schema is None:
            table, schema = read_for_fit(source, self._setting("categorical_features"))
        else:
            table = TableReader(schema).read(source, owner)
        targets, classes = self._read_targets(training.y, "y", None, team)
        loss = self._make_loss(targets, classes)

        counted = targets
        if training.weight is not None and len(targets) == table.rows:
            counted = targets[read_weights(training.weight, table.rows, "sample_weight") > 0]
        factors = self._class_factors(counted, classes, team)

        def sample(rows: _core.Table, values: Floats, given: Given, tag: str) -> Sample:
            if rows.total_rows == 0:
                raise ValueError(f"X{tag} has 0 rows")
            if len(values) != rows.rows:
                raise ValueError(f"X{tag} has {rows.rows} rows, and y{tag} has {len(values)}")
            if values.size * len(targets) != targets.size * len(values):
                raise ValueError("y_val and y differ in their number of outputs")
            name = f"sample_weight{tag}"
            weights = None if given.weight is None else read_weights(given.weight, rows.rows, name)
            if factors is not None:
                weights = factors[values.astype(np.intp)] * (1 if weights is None else weights)
            weights, unit = mean_one(weights, name, team)
            offsets = read_offsets(given.offset, rows.rows, loss.outputs, f"offset{tag}")
            return Sample(rows, schema, loss, values, weights, offsets, unit, team)

        fitted = sample(table, targets, training, "")
        head = _core.Head(loss, _labels(classes), targets.ndim == 2, training.offset is not None)
        if validation is None:
            cv, classifies = self._setting("cv"), classes is not None
            folds = user_folds(cv, training.groups, fitted, classifies, seed)
            return Problem(source, fitted, head, folds=folds), classes
        validation = validation.opened("_val")
        if validation.y is None:
            raise ValueError("X_val and y_val must be given together")
        rows = TableReader(schema).read(validation.X)
        values = self._read_targets(validation.y, "y_val", classes, team)[0]
        return Problem(source, fitted, head, sample(rows, values, validation, "_val")), classes

    def _setting(self, name: str) -> Any:
        """A parameter that a wrapper may take from the estimator it wraps."""
        return getattr(self, name)

    def _fixed_schema(self) -> _core.Schema | None:
        """The schema that X must follow, or None if X defines it."""
        return None

    def _loss_name(self) -> str:
        return str(self.loss)

    def _class_factors(self, targets: Floats, classes: Array | None, team: Team) -> Floats | None:
        """What multiplies the weights of each class, given the training rows' targets."""
        return None

    @abstractmethod
    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, Array | None]:
        """The targets as numbers, and the classes that they index: those given, or their own."""

    @abstractmethod
    def _make_loss(self, targets: Floats, classes: Array | None) -> _core.Loss: ...

    @abstractmethod
    def _learn(
        self, problem: Problem, seed: int, jobs: int, progress: Progress | None
    ) -> _core.Model:
        """Fit, and only then set the learner's own fitted attributes."""


def _labels(classes: Array | None) -> _core.Labels:
    items = [] if classes is None else classes.tolist()
    if items and isinstance(items[0], str):
        return _core.Labels.of_texts(items)
    return _core.Labels.of_numbers(items, np.array(items).dtype.kind)


class NumericTargets(RegressorMixin, Supervised):
    """Reads and predicts numbers."""

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's prediction; shape (rows,), or (rows, outputs) if y had two axes."""
        return self._run(X, offset, _core.Output.prediction)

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

    def _make_loss(self, targets: Floats, classes: Array | None) -> _core.Loss:
        delta = 0.0
        if not checks.is_auto(self.huber_delta):
            delta = checks.real("huber_delta", self.huber_delta, bounds="()")
        return _core.Loss.regression(
            self._loss_name(),
            outputs=1 if targets.ndim == 1 else targets.shape[1],
            quantile=checks.real("quantile", self.quantile, 0, 1, bounds="()"),
            tweedie_power=checks.real("tweedie_power", self.tweedie_power, 1, 2, bounds="[]"),
            width=delta if self.loss == "huber" else 0.0,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags


class SupervisedClassifier(ClassifierMixin, Supervised):
    loss: Any
    class_weight: Any

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Array:
        """Each row's most likely class; shape (rows,)."""
        codes = self._run(X, offset, _core.Output.prediction)
        return self.classes_[codes.astype(np.intp)]

    @available_if(lambda self: self.loss != "squared_hinge")
    def predict_proba(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's class probabilities; shape (rows, classes), in the order of `classes_`."""
        return self._run(X, offset, _core.Output.probabilities)

    def decision_function(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's raw scores; shape (rows,) for two classes, else (rows, classes)."""
        return self._run(X, offset, _core.Output.scores)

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

    def _make_loss(self, targets: Floats, classes: Array | None) -> _core.Loss:
        assert classes is not None
        return _core.Loss.classification(self._loss_name(), len(classes))

    def _class_factors(self, targets: Floats, classes: Array | None, team: Team) -> Floats | None:
        if self.class_weight is None:
            return None
        assert classes is not None
        factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if isinstance(self.class_weight, str):
            counts = team.sum(np.bincount(targets.astype(np.intp), minlength=len(classes)))
            factors = counts.mean() / np.maximum(counts, 1)
        return read_weights(factors, len(classes), "class_weight")
