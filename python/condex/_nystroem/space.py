"""The steps of a transformer's fit, whoever computes the kernel.

A `Space` is the training rows under a kernel. With landmarks it gives a `FeatureMap`, whose
features or components become a `Mapping`, the only part that outlives the fit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from condex import _core
from condex._model import Model
from condex._typing import Array, Floats, Indices, TableLike


class Components(NamedTuple):
    """Component c of a row is `directions[c] @ (features - mean)`."""

    mean: Floats
    directions: Floats
    values: Floats

    def nonzero(self) -> Components:
        """Without the trailing components that are zero, but with at least one."""
        count = max(1, int(np.count_nonzero(self.values)))
        return Components(self.mean, self.directions[:count], self.values[:count])

    def of(self, features: Mapping, jobs: int, signs: Floats | float = 1.0) -> Mapping:
        """The mapping from rows to these components, given that from rows to features."""
        directions = self.directions * np.reshape(signs, (-1, 1))
        return features.project(directions, -(directions * self.mean).sum(axis=1), jobs)


class MappedRows(NamedTuple):
    rows: int
    # The features of some of the rows, in float64.
    features: Callable[[Indices], Floats]
    # The mean of the exact k(x, x), given a number of threads.
    mean_diagonal: Callable[[int], float]


class Mapping(Protocol):
    """A fitted function from rows to features. `owner` is named in error messages."""

    @property
    def model(self) -> Model | None:
        """None if the kernel is computed in Python."""

    def transform(self, X: TableLike, jobs: int, owner: str) -> Array: ...

    def read(self, X: TableLike, jobs: int, owner: str) -> MappedRows: ...

    def project(self, directions: Floats, intercept: Floats, jobs: int) -> Mapping:
        """features @ directions.T + intercept"""

    def kernel_operator(self, X: TableLike, jobs: int, owner: str) -> Any:
        """The inner products between the rows' features, as a SciPy `LinearOperator`."""


class FeatureMap(NamedTuple):
    """The Nyström features of a space's rows."""

    landmarks: Any
    # None if the landmarks are not training rows.
    indices: Indices | None
    rank: int
    features: _core.FeatureRows
    # The features, followed by zeros up to a number of outputs.
    mapping: Callable[[int], Mapping]
    # One of this map's mappings at some training rows, in float64.
    apply: Callable[[Any, Indices], Array]

    def centred(self, components: Components, jobs: int, signs: Floats | float = 1.0) -> Mapping:
        return components.of(self.mapping(self.features.size), jobs, signs)

    def sample_scores(self, components: Components, rows: int, jobs: int) -> Floats:
        """The components of evenly spaced training rows, which are all of them if they are few."""
        step = sign_step(rows, self.landmarks.shape[0])
        return self.apply(self.centred(components, jobs), np.arange(0, rows, step))


def sign_step(rows: int, landmarks: int) -> int:
    """The spacing of the rows that choose signs. As a power of two, it can widen as rows arrive."""
    return 1 << max(0, (rows // max(4096, landmarks)).bit_length() - 1)


def stable_signs(scores: Floats) -> Floats:
    """The signs that make each column's largest score positive.

    Near ties go to the first row, so that rounding does not decide on symmetric data.
    """
    sizes = np.abs(scores)
    largest = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(scores[largest, np.arange(len(largest))] < 0, -1.0, 1.0)


class Space(Protocol):
    rows: int
    schema: _core.Schema
    has_text_names: bool
    kernel: _core.KernelMatrix

    def feature_map(self, landmarks: Any, count: int, seed: int, parameter: str) -> FeatureMap:
        """`landmarks` is a method that chooses `count` of them, or the landmarks themselves.

        `parameter` is the one to lower if there is not enough memory.
        """
