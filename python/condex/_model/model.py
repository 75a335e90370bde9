"""The fitted model."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._input.containers import holds_float32
from condex._input.rows import RowReader
from condex._input.source import are_positions
from condex._input.tables import TableReader, in_batches_if_on_disk, take_columns
from condex._input.vectors import read_offsets
from condex._model.distribution import DistributionQueries, RowDistributions
from condex._model.tree_table import tree_table
from condex._typing import Array, ColumnLike, Floats, PathLike, TableLike

if TYPE_CHECKING:
    import onnx


class Model(_core.RowPredictor, DistributionQueries):
    """A fitted model that takes raw rows. It is immutable and safe to share among threads.

    An estimator's `model_` is one, and `load` returns one. Frames are aligned to the training
    columns by name, and categories by label. `predict_one` and `predict_proba_one` are native.
    """

    def __init__(
        self, core: _core.Model | bytes, n_jobs: int | None = None, strict: bool = False
    ) -> None:
        if isinstance(core, bytes):
            core = _core.Model.from_bytes(core)
        if strict:
            core = core.with_strict()
        self._reader = TableReader(core.schema)
        super().__init__(core, RowReader(core.schema, core.outputs, self._reader))
        self._core = core
        self._n_jobs = n_jobs
        self._jobs = native_jobs(n_jobs)
        self._outputs = core.outputs
        head = core.head
        self._keeps_axis = head.column_shaped or head.task == _core.Task.transform
        labels = head.classes.tolist()
        self._classes = np.array(labels) if labels else None

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return self._core.schema.width

    @property
    def feature_names(self) -> list[str] | None:
        """The input columns' names, or None if the model was fitted without any."""
        names = self._core.schema.names
        return None if are_positions(names) else names

    @property
    def classes(self) -> Array | None:
        """A classifier's labels, in the order of `predict_proba`'s columns."""
        return None if self._classes is None else self._classes.copy()

    def predict(self, X: TableLike, *, offset: ColumnLike | None = None) -> Array:
        """Each row's mean, or its most likely class; shape (rows,) or (rows, outputs)."""
        values = self._run(*self._read(X, offset), _core.Output.prediction, self._jobs)
        return values if self._classes is None else self._classes[values.astype(np.intp)]

    def predict_proba(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's class probabilities; shape (rows, classes)."""
        return self._run(*self._read(X, offset), _core.Output.probabilities, self._jobs)

    def decision_function(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each row's raw scores, before the inverse link; shape (rows,) or (rows, outputs)."""
        return self._run(*self._read(X, offset), _core.Output.scores, self._jobs)

    def transform(self, X: TableLike) -> Array:
        """A transformer's features for each row; shape (rows, outputs)."""
        return self._transform(X, self._jobs)

    def explain(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each feature's contribution to the raw score, with the baseline last.

        The shape is (rows, features + 1), with one more axis for several outputs.
        """
        return self._shaped(_core.explain(self._core, *self._read(X, offset), self._jobs))

    def gradient(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """The prediction's slope along each numeric column; for a classifier, a probability's.

        The shape is (rows, features), with one more axis for several outputs. A forest adds no
        slope, and labels, missing values and numbers beyond a kernel's clamp have none.
        """
        return self._shaped(_core.gradient(self._core, *self._read(X, offset), self._jobs))

    def tree_table(self) -> dict[str, Array]:
        """The trees as columns for `pandas.DataFrame`, with a row for each node and output."""
        return tree_table(self._core)

    def save(self, path: PathLike) -> None:
        """Write the model file. A reader of `path` sees the old file or the new one, never part."""
        self._core.save(os.fspath(path))

    def to_onnx(self, path: PathLike | None = None) -> "onnx.ModelProto":
        """The model as an ONNX graph, which is also written to `path` if that is given.

        It needs the package onnx. Raises `NotImplementedError` if ONNX cannot express the model.
        """
        from condex._model.onnx import export

        return export(self._core, path)

    def to_bytes(self) -> bytes:
        """The model in its file format."""
        return self._core.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, n_jobs: int | None = None, *, strict: bool = False) -> Model:
        """The model that `to_bytes` wrote, as `load` would read it from a file."""
        return cls(bytes(data), n_jobs, strict)

    def __repr__(self) -> str:
        task = self._core.head.task.name
        return f"<condex.Model: {task}, {self.n_features} column(s), {self._outputs} output(s)>"

    def __reduce__(self) -> tuple[Any, ...]:
        # skops accepts no other callable than the object's own class.
        return type(self), (self.to_bytes(), self._n_jobs, self._core.schema.strict)

    def _read(
        self, X: TableLike, offset: ColumnLike | None, owner: str = "the model"
    ) -> tuple[_core.Table, Floats | None]:
        """X's table, and an offset for each row and output."""
        if offset is not None:
            X, [offset] = take_columns(X, {"offset": offset})
        table = self._reader.read(X, owner)
        return table, read_offsets(offset, table.rows, self._outputs, "offset")

    def _run(
        self, table: _core.Table, offsets: Floats | None, output: _core.Output, jobs: int
    ) -> Floats:
        return self._shaped(self._core.predict(table, offsets, output, jobs))

    def _contribution_sizes(self, table: _core.Table, n_jobs: int | None) -> Floats:
        """The mean size of each column's contributions. The exposure is no feature, so has none."""
        offsets = np.zeros((table.rows, self._outputs))
        parts = _core.explain(self._core, table, offsets, native_jobs(n_jobs))
        sizes: Floats = np.abs(parts[:, :-1]).mean(axis=(0, 2))
        if (exposure := self._core.schema.exposure) is not None:
            sizes[exposure] = 0
        return sizes

    def _shaped(self, values: Floats) -> Floats:
        """Without the last axis if there is one output, unless y was fitted as a column."""
        squeeze = values.shape[-1] == 1 and (self._classes is not None or not self._keeps_axis)
        return values[..., 0] if squeeze else values

    def _distributions(
        self, X: TableLike, offset: ColumnLike | None, owner: str = "the model"
    ) -> RowDistributions:
        return RowDistributions(self._core, *self._read(X, offset, owner), self._jobs)

    def _transform(self, X: TableLike, jobs: int, owner: str = "the model") -> Array:
        X = in_batches_if_on_disk(X)
        return _core.transform(self._core, self._reader.read(X, owner), holds_float32(X), jobs)


def load(path: PathLike, n_jobs: int | None = None, *, strict: bool = False) -> Model:
    """Read the model that `save` wrote. It needs NumPy alone, and runs no code from the file.

    `n_jobs` caps the threads of a batch; None means all the CPUs that the process may use. If
    `strict`, an unseen label, or a missing value in a column that had none at fit, is an error.
    Raises `ModelFileError` if the file is not a model, or is truncated, damaged or too new.
    """
    return Model(_core.Model.load(os.fspath(path)), n_jobs, strict)
