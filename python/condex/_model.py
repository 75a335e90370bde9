"""The fitted model."""

from typing import Any

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._input.tables import TableReader
from condex._input.vectors import read_offsets
from condex._typing import Array, ColumnLike, Floats, TableLike


class Model:
    """A fitted model that takes raw rows. It is immutable and safe to share among threads.

    An estimator's `model_` is one. Frames are aligned to the training columns by name, and
    categories by label.
    """

    def __init__(self, core: _core.Model, n_jobs: int | None = None) -> None:
        self._core = core
        self._n_jobs = n_jobs
        self._jobs = native_jobs(n_jobs)
        self._reader = TableReader(core.schema)
        self._outputs = core.outputs
        self._keeps_axis = core.outputs > 1 or core.head.column_shaped
        labels = core.head.classes.tolist()
        self._classes = np.array(labels) if labels else None

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return self._core.schema.width

    @property
    def feature_names(self) -> list[str] | None:
        """The input columns' names, or None if the model was fitted without any."""
        return self._core.schema.names

    @property
    def classes(self) -> Array | None:
        """A classifier's labels, in the order of `predict_proba`'s columns."""
        return None if self._classes is None else self._classes.copy()

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Array:
        """Each row's mean, or its most likely class; shape (rows,) or (rows, outputs)."""
        values = self._run(self._reader.read(X), offset, _core.Output.prediction, self._jobs)
        return values if self._classes is None else self._classes[values.astype(np.intp)]

    def predict_proba(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's class probabilities; shape (rows, classes)."""
        return self._run(self._reader.read(X), offset, _core.Output.probabilities, self._jobs)

    def decision_function(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's raw scores, before the inverse link; shape (rows,) or (rows, outputs)."""
        return self._run(self._reader.read(X), offset, _core.Output.scores, self._jobs)

    def transform(self, X: TableLike) -> Array:
        """A transformer's features for each row; shape (rows, outputs)."""
        from condex._transform import transform

        return transform(self, X)

    def explain(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each feature's contribution to the raw score, with the baseline last.

        The shape is (rows, features + 1), with one more axis for several outputs.
        """
        from condex._explain import explain

        return explain(self, X, offset)

    def to_bytes(self) -> bytes:
        """The model in its file format."""
        return self._core.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, n_jobs: int | None = None) -> "Model":
        """The model that `to_bytes` wrote. Raises `ModelFileError` if the bytes are not one."""
        return cls(_core.Model.from_bytes(bytes(data)), n_jobs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(), self._n_jobs)

    def _run(
        self, table: _core.Table, offset: ColumnLike | None, output: _core.Output, jobs: int
    ) -> Floats:
        offsets = read_offsets(offset, table.rows, self._outputs, "offset")
        values = self._core.predict(table, offsets, output, jobs)
        squeeze = values.shape[1] == 1 and (self._classes is not None or not self._keeps_axis)
        return values[:, 0] if squeeze else values
