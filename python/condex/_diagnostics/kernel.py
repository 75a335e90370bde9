"""Checks of a model's kernel terms: landmark coverage, feature scaling and convergence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from condex import _core
from condex._diagnostics.features import native_model
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.patterns import FeatureCheck
from condex._diagnostics.regions import Region, summarize
from condex._input.source import alignment, column_names
from condex._input.tables import open_table
from condex._typing import TableLike

_MAX_UNCOVERED = 0.05
# At this many length scales every kernel has fallen below a seventh of its peak.
_FAR = 2.0
_MIN_RELATIVE_SPREAD = 0.02


@dataclass(frozen=True)
class KernelCheck:
    """One kernel term. Distances and spreads are in length scales."""

    landmarks: int
    # From a row to its nearest landmark.
    median_distance: float
    # Rows more than twice as far from a landmark as 95% of the landmarks are from another.
    uncovered: Region
    # Each column's standard deviation as the kernel sees it, the widest first.
    spreads: dict[str, float]
    # Columns that the kernel barely sees although the residuals depend on them.
    drowned: list[str]

    @property
    def poorly_covered(self) -> bool:
        return self.uncovered.rows > _MAX_UNCOVERED * len(self.uncovered.mask)

    @property
    def too_narrow(self) -> bool:
        return self.median_distance > _FAR


@dataclass(frozen=True)
class Convergence:
    """The end of a kernel estimator's solve."""

    converged: bool
    steps: int
    # The gradient's norm, as a share of its start.
    residual: float


def check_kernels(
    model: Any, X: TableLike, outcomes: Outcomes, features: dict[str, FeatureCheck]
) -> list[KernelCheck]:
    native = native_model(model)
    if native is None:
        return []
    given = column_names((source := open_table(X)).names, source.width)
    order = alignment(native._core.schema.names, source.names)
    names = given if order is None else [given[j] for j in order]
    checks = []
    geometries = _core.kernel_geometry(native._core, native._reader.read(X), native._jobs)
    for distances, spacings, spreads in geometries:
        is_far = distances > 2 * np.quantile(spacings, 0.95, method="higher")
        faint = np.flatnonzero(spreads < _MIN_RELATIVE_SPREAD * spreads.max())
        check = KernelCheck(
            landmarks=len(spacings),
            median_distance=float(np.median(distances)),
            uncovered=summarize("far from any landmark", is_far, outcomes),
            spreads={names[j]: float(spreads[j]) for j in np.argsort(-spreads, kind="stable")},
            drowned=[names[j] for j in faint if features[names[j]].verdict == "flag"],
        )
        checks.append(check)
    return checks


def check_convergence(model: Any) -> Convergence | None:
    """None unless the model is an estimator that recorded its solve."""
    if native_model(model) is None or not hasattr(model, "stop_reason_"):
        return None
    residuals = model.history_["residual"]
    last = float(residuals[-1]) if len(residuals) else 0.0
    return Convergence(model.stop_reason_ == "converged", len(residuals), last)
