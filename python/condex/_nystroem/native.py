"""Built-in kernels, which the core computes and a model file can hold."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from condex import _core
from condex._config import warn
from condex._input.containers import holds_float32
from condex._input.kernel_parameters import read_landmarks
from condex._input.tables import open_table, read_for_fit
from condex._input.vectors import read_numbers
from condex._model import Model
from condex._model.plain_rows import without_targets
from condex._nystroem.space import FeatureMap, MappedRows, Mapping, Space
from condex._typing import Array, Floats, Indices, TableLike

# A kernel value below this is lost to rounding beside a row's value with itself.
_NEGLIGIBLE = 1e-12
# This many rows each look for a neighbour in a sample of that many. Fewer rows tell too little.
_PROBES, _SAMPLE = 20, 500
# The sample is dense, so it has fewer rows where categories make many coordinates.
_MAX_COORDINATES = 2**22


class BuiltInKernel(NamedTuple):
    shape: str
    # One for each column, or none for the median distance.
    length_scales: list[float]
    degree: int = 1
    offset: float = 0.0


@dataclass(frozen=True)
class NativeMapping:
    model: Model

    def transform(self, X: TableLike, jobs: int, owner: str) -> Array:
        return self.model._transform(X, jobs, owner)

    def read(self, X: TableLike, jobs: int, owner: str) -> MappedRows:
        core, table = self.model._core, self.model._reader.read(X, owner)
        features = partial(_core.transform, core, table, False, jobs)
        return MappedRows(table.rows, features, partial(_core.mean_diagonal, core, table))

    def project(self, directions: Floats, intercept: Floats, jobs: int) -> Mapping:
        core = _core.project(self.model._core, directions, intercept, jobs)
        return NativeMapping(Model(core, jobs or None))

    def kernel_operator(self, X: TableLike, jobs: int, owner: str) -> Any:
        table = self.model._reader.read(X, owner)

        def times(vectors: Array) -> Array:
            if np.iscomplexobj(vectors):
                return np.asarray(times(vectors.real) + 1j * times(vectors.imag))
            if vectors.size == 0:
                return np.zeros(vectors.shape)
            columns = read_numbers(vectors, "the vector").reshape(table.rows, -1)
            return _core.times_kernel(self.model._core, table, columns, jobs)

        return LinearOperator((table.rows, table.rows), times, times, times, np.float64, times)


class NativeSpace(Space):
    def __init__(self, X: TableLike, kernel: BuiltInKernel, jobs: int) -> None:
        self.table, self.schema = read_for_fit(source := open_table(X), None)
        self.has_text_names = source.has_text_names
        self.rows, self.jobs, self.float32 = self.table.total_rows, jobs, holds_float32(X)
        self._use(kernel)

    def _use(self, kernel: BuiltInKernel) -> None:
        self.core = _core.KernelSpace(self.table, self.schema, *kernel, self.jobs)
        self.kernel, self._definition = self.core.kernel, kernel

    def standardize_if_far_apart(self) -> None:
        """If rows do not resemble each other under the kernel, a new row's features are zero."""
        if self.rows < _PROBES:
            return
        affordable = _MAX_COORDINATES // max(1, self.core.features)
        count = min(self.rows, _SAMPLE, max(_PROBES, affordable))
        sample = np.arange(count) * self.rows // count
        probes = sample[:: count // _PROBES]
        block = self.kernel.block(probes, sample, self.jobs)
        block[probes[:, None] == sample] = 0
        if np.median(block.max(axis=1)) >= _NEGLIGIBLE:
            return
        data = without_targets(self.table, self.schema)
        columns = np.ma.masked_invalid(_core.coded_rows(data.sample(_SAMPLE)))
        spreads = columns.std(axis=0).filled(0)
        spreads[list(self.schema.levels)] = 0
        scales = np.where(spreads > 0, spreads, 1) * self._definition.length_scales
        self._use(self._definition._replace(length_scales=scales.tolist()))
        warn(
            "at the kernel's default scale the rows are too far apart to resemble each other, so "
            "each column is measured in its own standard deviation; to choose for yourself, scale "
            "the columns or give gamma or length_scale",
        )

    def feature_map(self, landmarks: Any, count: int, seed: int, parameter: str) -> FeatureMap:
        jobs, indices = self.jobs, None
        if isinstance(landmarks, str):
            landmarks, indices = self.choose(landmarks, count, seed, parameter)
        else:
            landmarks = self._encode(landmarks)
            _core.require_map_memory(len(landmarks), self.core.features, "pass fewer landmarks")
        features = _core.NystroemMap(self.core, landmarks, self.float32, jobs)
        return FeatureMap(
            landmarks,
            indices,
            features.rank,
            features,
            lambda outputs: NativeMapping(Model(features.feature_model(outputs), jobs or None)),
            lambda fitted, rows: _core.transform(fitted.model._core, self.table, False, jobs, rows),
        )

    def choose(
        self, method: str, count: int, seed: int, parameter: str
    ) -> tuple[Floats, Indices | None]:
        _core.require_map_memory(min(count, self.rows), self.core.features, f"lower {parameter}")
        landmarks, indices = self.core.choose(method, count, seed, self.jobs)
        return landmarks, indices if indices.size else None

    def _encode(self, landmarks: Any) -> Floats:
        """Rows like X's, or an earlier fit's landmarks, in which categories are encoded already."""
        encodes = self.core.features != self.schema.width or self.schema.levels
        numeric = isinstance(landmarks, np.ndarray) and landmarks.dtype.kind == "f"
        if encodes and numeric and landmarks.shape[1:] == (self.core.features,):
            return np.array(landmarks, dtype=np.float64)
        return self.core.encode(read_landmarks(landmarks, self.schema))
