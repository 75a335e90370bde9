"""The `fit` of every supervised estimator, which reads its inputs into a `Problem`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._estimators import checks
from condex._estimators.base import ModelEstimator
from condex._estimators.problem import Given, Problem, Sample, mean_one, user_folds
from condex._estimators.progress import Progress, progress_bar
from condex._input.source import InPieces
from condex._input.tables import TableReader, open_table, read_for_fit
from condex._input.vectors import read_offsets, read_weights
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike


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
        self._set_model(core, problem.source.has_text_names)
        if classes is not None:
            self.classes_ = classes
        return self

    def _score(self, metric: Callable[..., float], given: Given) -> float:
        X, y, weight, offset, _ = given.with_values()
        if y is None:
            raise ValueError("score requires y to be passed, but the target y is None")
        return metric(y, self.predict(X, offset=offset), sample_weight=weight)

    def _read_problem(
        self, training: Given, validation: Given | None, schema: _core.Schema | None, seed: int
    ) -> tuple[Problem, Array | None]:
        """The problem and its classes. X must follow `schema`, or if that is None defines one."""
        owner = type(self).__name__
        training = training.with_values()
        source = open_table(training.X)
        if training.y is None:
            raise ValueError(f"{owner} requires y to be passed, but the target y is None")
        team = source.team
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
        validation = validation.with_values("_val")
        if validation.y is None:
            raise ValueError("X_val and y_val must be given together")
        rows = TableReader(schema).read(open_table(validation.X))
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
    def _make_loss(self, targets: Floats, classes: Array | None) -> _core.Objective: ...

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
