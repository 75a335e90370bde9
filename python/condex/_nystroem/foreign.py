"""Kernels that the core does not compute: callables, precomputed values and scikit-learn's.

Their values reach the core's samplers and decompositions in blocks.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.gaussian_process.kernels import Kernel
from sklearn.metrics import pairwise_kernels
from sklearn.utils import check_array, gen_batches

from condex import _core
from condex._input.containers import output_dtype
from condex._input.source import alignment
from condex._input.tables import open_table, read_for_fit
from condex._nystroem.native import BuiltInKernel, NativeSpace
from condex._nystroem.space import FeatureMap, MappedRows, Mapping, Space
from condex._typing import Array, Floats, Indices, TableLike

# Sparse input with more columns stays sparse, and so do its landmarks.
WIDEST_DENSIFIED = 4096
_BLOCK_ROWS = 1024


def is_wide_sparse(X: TableLike) -> bool:
    return bool(issparse(X) and X.shape[-1] > WIDEST_DENSIFIED)


def _read(X: TableLike, width: int, names: list[str] | None, owner: str) -> Any:
    """A float array or CSR matrix, with the training columns in their order."""
    source = open_table(X)
    if source.pieces:
        raise ValueError("a table in batches needs a built-in kernel")
    if (order := alignment(names, source.names)) is not None:
        X = np.column_stack([source.column(j, source.describe(j)).values for j in order])
    X = check_array(X, "csr", dtype=[np.float64, np.float32], ensure_min_samples=0)
    if X.shape[1] != width:
        raise ValueError(
            f"X has {X.shape[1]} features, but {owner} is expecting {width} features as input"
        )
    return X


@dataclass(frozen=True)
class ForeignKernel:
    """What `pairwise_kernels` takes. A precomputed kernel's landmarks are column positions."""

    metric: Any
    parameters: dict[str, Any]

    @property
    def precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def between(self, rows: Any, landmarks: Any) -> Floats:
        if self.precomputed:
            return _finite(rows[:, landmarks])
        rows, landmarks = rows.astype(np.float64), landmarks.astype(np.float64)
        return _finite(pairwise_kernels(rows, landmarks, self.metric, **self.parameters))


def _finite(values: Any) -> Floats:
    dense = np.asarray(values.toarray() if issparse(values) else values, dtype=np.float64)
    if not np.isfinite(dense).all():
        raise ValueError("the kernel gave NaN or infinity")
    return dense


@dataclass(frozen=True)
class _TrainingKernel:
    """The core's view of the kernel matrix of X."""

    kernel: ForeignKernel
    X: Any

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if self.kernel.precomputed:
            return _finite(self.X[np.ix_(rows, columns)])
        return self.kernel.between(self.X[rows], self.X[columns])

    def diagonal(self, rows: Indices) -> Floats:
        metric, X = self.kernel.metric, self.X
        if callable(metric) and not isinstance(metric, Kernel):
            each = (X[[i]] if issparse(X) else X[i] for i in rows)
            return _finite([metric(row, row, **self.kernel.parameters) for row in each]).ravel()
        parts = (rows[part] for part in gen_batches(len(rows), 128))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])


@dataclass(frozen=True)
class ForeignMapping:
    """kernel(X, landmarks) @ coefficients + intercept"""

    kernel: ForeignKernel
    width: int
    names: list[str] | None
    landmarks: Any
    coefficients: Floats
    intercept: Floats | float = 0.0
    model = None

    def evaluate(self, rows: Any, dtype: Any = np.float64) -> Array:
        result = np.empty((rows.shape[0], self.coefficients.shape[1]), dtype)
        for start in range(0, len(result), _BLOCK_ROWS):
            values = self.kernel.between(rows[start : start + _BLOCK_ROWS], self.landmarks)
            result[start : start + _BLOCK_ROWS] = values @ self.coefficients + self.intercept
        return result

    def transform(self, X: TableLike, jobs: int, owner: str) -> Array:
        return self.evaluate(self._fitted_columns(X, owner), output_dtype(X))

    def read(self, X: TableLike, jobs: int, owner: str) -> MappedRows:
        table = self._fitted_columns(X, owner)
        kernel = _core.KernelMatrix(_TrainingKernel(self.kernel, table), table.shape[0])
        return MappedRows(table.shape[0], lambda at: self.evaluate(table[at]), kernel.mean_diagonal)

    def project(self, directions: Floats, intercept: Floats, jobs: int) -> Mapping:
        return replace(self, coefficients=self.coefficients @ directions.T, intercept=intercept)

    def kernel_operator(self, X: TableLike, jobs: int, owner: str) -> Any:
        features = aslinearoperator(self.evaluate(self._fitted_columns(X, owner)))
        return features @ features.T

    def _fitted_columns(self, X: TableLike, owner: str) -> TableLike:
        return _read(X, self.width, self.names, owner)


class ForeignSpace(Space):
    def __init__(self, X: TableLike, kernel: ForeignKernel, jobs: int) -> None:
        self.schema = read_for_fit(source := open_table(X), None)[1]
        self.has_text_names = source.has_text_names
        self.X = _read(X, self.schema.width, None, "the model")
        self.rows, self.function, self.jobs = self.X.shape[0], kernel, jobs
        if kernel.precomputed and self.rows != self.schema.width:
            raise ValueError(f"a precomputed kernel must be square at fit, not {self.X.shape}")
        self.training = _TrainingKernel(kernel, self.X)
        self.kernel = _core.KernelMatrix(self.training, self.rows)

    def feature_map(self, landmarks: Any, count: int, seed: int, parameter: str) -> FeatureMap:
        if not isinstance(landmarks, str):
            return self._given(landmarks)
        _core.require_map_memory(min(count, self.rows), 0, f"lower {parameter}")
        has_points = not self.function.precomputed and not is_wide_sparse(self.X)
        if has_points and landmarks in ("kmeans", "kmeans++"):
            plain = BuiltInKernel("rbf", [1.0] * self.schema.width)
            centres, rows = NativeSpace(self.X, plain, self.jobs).choose(
                landmarks, count, seed, parameter
            )
            if rows is None:
                # Rounding must not take a centre out of a kernel's domain, such as x ≥ 0.
                return self._map(centres.clip(self.X.min(), self.X.max()), None)
        else:
            rows = self.kernel.choose_rows(landmarks, count, seed, self.jobs)
        return self._map(rows if self.function.precomputed else self.X[rows], rows)

    def _given(self, landmarks: Any) -> FeatureMap:
        rows = None
        if self.function.precomputed:
            landmarks = rows = np.array(landmarks)
            if (
                rows.ndim != 1
                or rows.dtype.kind not in "iu"
                or ((rows < 0) | (rows >= self.rows)).any()
            ):
                raise ValueError(
                    "with a precomputed kernel, landmarks must be a method's name or positions "
                    f"below {self.rows}"
                )
        else:
            landmarks = _read(landmarks, self.schema.width, self.schema.names, "landmarks").copy()
        if landmarks.shape[0] == 0:
            raise ValueError("landmarks has no rows")
        _core.require_map_memory(landmarks.shape[0], 0, "pass fewer landmarks")
        return self._map(landmarks, rows)

    def _map(self, landmarks: Any, indices: Indices | None) -> FeatureMap:
        X, kernel, schema = self.X, self.function, self.schema
        between = self.training.block if kernel.precomputed else kernel.between
        values = between(landmarks, landmarks)
        if np.abs(values - values.T).max() > 1e-4 * np.abs(values).max():
            raise ValueError("the kernel is not symmetric on the landmarks")
        rank, pivots, inverse = _core.whiten(values, self.jobs)
        whole = ForeignMapping(kernel, schema.width, schema.names, landmarks[pivots], inverse.T)
        features = _core.FeatureRows(lambda a, b: whole.evaluate(X[a:b]), self.rows, len(pivots))

        def padded(outputs: int) -> Mapping:
            widths = [(0, 0), (0, outputs - len(pivots))]
            return replace(whole, coefficients=np.pad(whole.coefficients, widths))

        def apply(mapping: ForeignMapping, rows: Indices) -> Array:
            parts = gen_batches(len(rows), _BLOCK_ROWS)
            return np.concatenate([mapping.evaluate(X[rows[part]]) for part in parts])

        return FeatureMap(landmarks, indices, rank, features, padded, apply)
