"""The `fit` of every supervised estimator, which reads its inputs and hands them to a learner."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from condex import _core
from condex._config import native_jobs
from condex._estimators.explaining import Explainable
from condex._estimators.scoring import read_scoring
from condex._estimators.tasks import Tasks
from condex._fit.callbacks import joined
from condex._fit.exposure import per_unit_exposure
from condex._fit.features import with_calendar
from condex._fit.learner import Learner, Problem
from condex._fit.repeats import independent_rows
from condex._fit.resampling import Resampling
from condex._fit.sample import Sample
from condex._fit.timeline import in_time_order
from condex._input import checks
from condex._input.columns import to_array
from condex._input.labels import labels_of
from condex._input.source import InPieces, Source, column_positions
from condex._input.tables import TableReader, open_table, read_for_fit, take_columns
from condex._input.vectors import read_groups, read_offsets, read_weights
from condex._team import Team
from condex._typing import Array, ColumnLike, Floats, TableLike


class Given(NamedTuple):
    """A table and what comes with its rows, as the user gave them."""

    X: TableLike
    y: ColumnLike | None
    weight: ColumnLike | None = None
    offset: ColumnLike | None = None
    groups: ColumnLike | None = None

    def with_values(self, tag: str = "") -> Given:
        """With values in place of columns' names, and X without those columns."""
        names = [f"y{tag}", f"sample_weight{tag}", f"offset{tag}", "groups"]
        X, values = take_columns(self.X, dict(zip(names, self[1:], strict=True)))
        return Given(X, *values)


class Supervised(CallbackSupportMixin, Explainable, ABC):
    """Reads the inputs of `fit` and hands them to `_learn`."""

    loss: Any
    categorical_features: Any
    time: Any
    cv: Any
    random_state: Any
    verbose: bool
    exposure: Any = None
    scoring: Any = None
    _max_rows: int | None = None
    # The columns of the targets that must be zero where the exposure is.
    _exposed_outputs = slice(None)
    # The stage whose iterations are tasks for scikit-learn's callbacks.
    _stage = "candidates"

    @with_callbacks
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
        y : array of shape (rows,), or (rows, outputs) for regression or several labels
            With a dataset or `Batches`, this and the other columns may be given by name.
        sample_weight : array of shape (rows,), optional
            Only the ratios matter. A row of weight zero is ignored.
        offset : array of shape (rows,) or (rows, outputs), optional
            Added to the raw score, such as log exposure in a count model. Predictions then
            need one too.
        groups : array of shape (rows,), optional
            Passed to `cv`. Without a splitter, whole groups are held out.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to hold out in place of `cv`. They are never trained on, and only choose among
            fits: the number of rounds, the penalty, one of two metrics, a robust loss's width
            and a blend's weights.
        """
        if (X_val is None) != (y_val is None) and not isinstance(X_val, InPieces):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None and (sample_weight_val is not None or offset_val is not None):
            raise ValueError("sample_weight_val and offset_val need X_val")
        if X_val is not None and (groups is not None or self._setting("cv") is not None):
            raise ValueError("X_val replaces cv and groups; give one or the other")
        if X_val is not None and (offset is None) != (offset_val is None):
            raise ValueError("with X_val, offset and offset_val must be given together")
        validation = None if X_val is None else Given(X_val, y_val, sample_weight_val, offset_val)
        training = Given(X, y, sample_weight, offset, groups).with_values()
        source = open_table(training.X)
        schema = self._fixed_schema()
        sample, problem, classes = self._read(source, training, validation, schema)
        if schema is None and self._takes_calendar():
            sample = with_calendar(sample)

        def fitted(estimator: Self, model: _core.Model) -> Self:
            estimator._set_model(model, source.has_text_names)
            if classes is not None:
                estimator.classes_ = classes
            return estimator

        tasks = None
        if hasattr(self, "_skl_callbacks"):
            tasks = Tasks(self, training, lambda model: fitted(copy.copy(self), model))
        with joined(self.verbose, tasks) as callback:
            fitted(self, self._learn(sample, replace(problem, callback=callback)))
        self._keep_rows(sample)
        if tasks is not None:
            tasks.finish()
        return self

    def _score(self, metric: Callable[..., float], given: Given) -> float:
        X, y, weight, offset, _ = given.with_values()
        if y is None:
            raise ValueError("score requires y to be passed, but the target y is None")
        predictions = self.predict(X, offset=offset)
        weight = None if weight is None else read_weights(weight, len(predictions), "sample_weight")
        return metric(to_array(y, "y"), predictions, sample_weight=weight)

    def _read(
        self, source: Source, training: Given, validation: Given | None, schema: _core.Schema | None
    ) -> tuple[Sample, Problem, Array | None]:
        """Also gives the classes. X must follow `schema`, or if that is None defines one."""
        owner = type(self).__name__
        seed, jobs = checks.seed(self.random_state), native_jobs(self.n_jobs)
        if training.y is None:
            raise ValueError(f"{owner} requires y to be passed, but the target y is None")
        team = source.team
        is_first = schema is None
        table, schema = self._read_table(source, schema)
        targets, classes = self._read_targets(training.y, "y", None, team)
        loss = self._make_loss(targets, classes, team)

        def read(
            rows: _core.Table, values: Floats, given: Given, tag: str
        ) -> tuple[Sample, Floats | None]:
            if rows.total_rows == 0:
                raise ValueError(f"X{tag} has 0 rows")
            if len(values) != rows.rows:
                raise ValueError(f"X{tag} has {rows.rows} rows, and y{tag} has {len(values)}")
            if values.size * len(targets) != targets.size * len(values):
                raise ValueError("y_val and y differ in their number of outputs")
            name = f"sample_weight{tag}"
            weights = None if given.weight is None else read_weights(given.weight, rows.rows, name)
            offsets = read_offsets(given.offset, rows.rows, loss.outputs, f"offset{tag}")
            whole = Sample(rows, schema, loss, values, None, offsets, team)
            if schema.exposure is None:
                return whole, weights
            return per_unit_exposure(whole, weights, self._exposed_outputs)

        sample, counts = read(table, targets, training, "")
        factors = self._class_factors(sample, counts, classes)

        def weighted(rows: Sample, weights: Floats | None, tag: str) -> Sample:
            if factors is not None:
                weights = factors[rows.targets.astype(np.intp)] * (
                    1 if weights is None else weights
                )
            return rows if weights is None else rows.weighted(weights, f"sample_weight{tag}")

        groups = codes = None
        if training.groups is not None:
            read_groups(training.groups, table.rows)
            groups = sample.whole(to_array(training.groups, "groups").ravel())
            codes = sample.own(read_groups(groups, len(groups)))
        cv = self._setting("cv")
        if (time := self._column("time", schema)) is None:
            resampling = Resampling.of(cv, groups, training.X, sample, seed)
        elif groups is None:
            sample, counts = in_time_order(sample, counts, time, source, jobs)
            resampling = Resampling.forward(cv, time, sample, counts, seed)
            if is_first and not resampling.splits:
                raise ValueError(
                    f"time names {schema.describe(time)}, which has one value, "
                    "so no later rows can be held out"
                )
        else:
            raise ValueError(
                "time holds out later rows, and groups would hold out whole groups; for a "
                "panel give only time, and keep the series' names as a column of X"
            )
        sample = replace(sample, statistic_folds=resampling.statistic_folds(sample, groups))
        sample = weighted(sample, counts, "")
        # A splitter's rows are left as it found them, and copies of a row have one time.
        if self._tunes() and time is None and (cv is None or isinstance(cv, int | np.integer)):
            sample = independent_rows(sample, counts if validation is None else None, codes, jobs)
        if validation is not None:
            validation = validation.with_values("_val")
            if validation.y is None:
                raise ValueError("X_val and y_val must be given together")
            rows = TableReader(schema).read(open_table(validation.X))
            values = self._read_targets(validation.y, "y_val", classes, team)[0]
            sample.validation = weighted(*read(rows, values, validation, "_val"), "_val")
        resampling.require_usable(sample)
        head = self._head(sample, classes, needs_offset=training.offset is not None)
        if (scoring := self._setting("scoring")) is not None:
            scoring = read_scoring(scoring, self, head, classes)
            resampling = replace(resampling, every_class=loss.classifies)
        return sample, Problem(head, resampling, jobs, scoring=scoring), classes

    def _read_table(
        self, source: Source, schema: _core.Schema | None
    ) -> tuple[_core.Table, _core.Schema]:
        owner = type(self).__name__
        if (limit := self._setting("_max_rows")) is not None and source.rows > limit:
            raise ValueError(f"X has {source.rows:,} rows, and {owner} takes at most {limit:,}")
        if schema is None:
            table, schema = read_for_fit(source, self._setting("categorical_features"))
            exposure = self._column("exposure", schema)
            return table, schema if exposure is None else schema.with_exposure(exposure)
        if self._column("exposure", schema) != schema.exposure:
            raise ValueError("exposure must stay the column that it was when the model was begun")
        return TableReader(schema).read(source, owner), schema

    def _head(self, sample: Sample, classes: Array | None, needs_offset: bool) -> _core.Head:
        return _core.Head(sample.loss, labels_of([]), sample.targets.ndim == 2, needs_offset)

    def _column(self, parameter: str, schema: _core.Schema) -> int | None:
        """The position of the one column that a parameter names, if it is set."""
        if (value := self._setting(parameter)) is None:
            return None
        if isinstance(value, bool) or not isinstance(value, str | int | np.integer):
            raise TypeError(
                f"{parameter} must be the name or position of a column of X, "
                f"not a {type(value).__name__}"
            )
        return column_positions([value], schema, parameter)[0]

    def _takes_calendar(self) -> bool:
        """Whether dates bring their calendar parts as features."""
        return True

    def _tunes(self) -> bool:
        """Whether the fit chooses anything by how well it predicts."""
        return True

    def _setting(self, name: str) -> Any:
        """A parameter that a wrapper may take from the estimator it wraps."""
        return getattr(self, name)

    def _fixed_schema(self) -> _core.Schema | None:
        """The schema that X must follow, or None if X defines it."""
        return None

    def _loss_name(self) -> str:
        return str(self.loss)

    def _class_factors(
        self, sample: Sample, weights: Floats | None, classes: Array | None
    ) -> Floats | None:
        """What multiplies the weights of each class, given the training table and its weights."""
        return None

    @abstractmethod
    def _read_targets(
        self, y: ColumnLike, what: str, classes: Array | None, team: Team
    ) -> tuple[Floats, Array | None]:
        """The targets as numbers, and the classes that they index: those given, or their own."""

    @abstractmethod
    def _make_loss(self, targets: Floats, classes: Array | None, team: Team) -> _core.Objective: ...

    @abstractmethod
    def _learner(self, sample: Sample, problem: Problem) -> Learner:
        """What the parameters ask for, once they are checked."""

    @abstractmethod
    def _learn(self, sample: Sample, problem: Problem) -> _core.Model:
        """Fit, and only then set the learner's own fitted attributes."""
