"""How the kernel's approximation error falls with the number of landmarks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from condex._config import native_jobs
from condex._diagnostics.drawing import import_pyplot
from condex._estimators.nystroem import Nystroem
from condex._input import checks
from condex._typing import Floats, Indices, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class LandmarkCurve:
    """For each method and each of `sizes`: the error, and the seconds that the fit took."""

    sizes: Indices
    errors: dict[str, Floats]
    seconds: dict[str, Floats]
    tolerance: float
    # The fewest landmarks at which any method meets the tolerance, and the best method there. If
    # none does, the largest size.
    suggested_size: int
    suggested_method: str
    meets_tolerance: bool

    def __repr__(self) -> str:
        lines = ["landmarks" + "".join(f"{method:>17}" for method in self.errors)]
        for i, size in enumerate(self.sizes):
            lines.append(f"{size:9}" + "".join(f"{e[i]:17.2e}" for e in self.errors.values()))
        outcome = "within" if self.meets_tolerance else "the best tried, but not within"
        lines.append(
            f"suggested: {self.suggested_size} by {self.suggested_method}, "
            f"{outcome} the tolerance of {self.tolerance:g}"
        )
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the errors on logarithmic axes. It needs matplotlib."""
        ax = ax or import_pyplot().subplots(layout="constrained")[1]
        for method, errors in self.errors.items():
            ax.loglog(self.sizes, np.maximum(errors, 1e-16), marker="o", label=method)
        ax.axhline(self.tolerance, color="grey", linestyle=":", label="tolerance")
        ax.axvline(self.suggested_size, color="grey", linestyle="--", label="suggested")
        ax.set_xticks(self.sizes, map(str, self.sizes))
        ax.set_xticks([], minor=True)
        ax.set(xlabel="landmarks", ylabel="relative Frobenius error")
        ax.legend()
        return ax


def _squared_norm(sample: Floats, rows: int) -> float:
    """Estimates a matrix's squared norm, up to a factor, from a random principal submatrix."""
    diagonal = np.square(sample.diagonal()).sum()
    elsewhere = max(np.square(sample).sum() - diagonal, 0.0)
    return float(diagonal + elsewhere * (rows - 1) / max(len(sample) - 1, 1))


def landmark_curve(
    X: TableLike,
    sizes: Sequence[int] = (25, 50, 100, 200, 400, 800),
    methods: Sequence[str] = ("uniform", "kmeans", "rpcholesky"),
    *,
    tolerance: float = 0.01,
    sample_size: int = 1500,
    **parameters: Any,
) -> LandmarkCurve:
    """Estimate ‖K - Φ Φᵀ‖ / ‖K‖, in the Frobenius norm, for several numbers of landmarks.

    Parameters
    ----------
    X : table of shape (rows, features)
        Landmarks are chosen among all its rows.
    sizes : sequence of int
        The numbers of landmarks to try. Those above the number of rows become that number.
    methods : sequence of str
        Values of `Nystroem`'s `landmarks`.
    tolerance : float
        The error that the suggested size should meet.
    sample_size : int
        The number of random rows whose exact kernel matrix is computed; at most 10,000.
    **parameters
        `Nystroem`'s other parameters, such as `kernel`, `gamma` and `random_state`.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((500, 2))
    >>> landmark_curve(X, sizes=[2, 20, 200], gamma=1.0).suggested_size
    20
    """
    tolerance = checks.real("tolerance", tolerance, bounds="()")
    sample_size = checks.integer("sample_size", sample_size, 2, 10_000)
    methods = [methods] if isinstance(methods, str) else list(methods)
    wanted = [checks.integer("each of sizes", size, 1) for size in np.ravel(sizes)]
    if not wanted or not methods or not all(isinstance(method, str) for method in methods):
        raise ValueError("sizes must hold at least one number, and methods at least one name")
    if {"landmarks", "n_components"} & parameters.keys():
        raise ValueError("pass methods and sizes, not landmarks or n_components")
    estimator = Nystroem(**parameters)
    space, seed = estimator._space(X), checks.seed(estimator.random_state)
    counts = np.unique(np.minimum(wanted, space.rows))
    sample = np.random.default_rng(seed).choice(space.rows, min(sample_size, space.rows), False)
    exact = space.kernel.block(sample, sample, native_jobs(estimator.n_jobs))
    norm = _squared_norm(exact, space.rows) or 1.0

    errors = {method: np.empty(len(counts)) for method in methods}
    seconds = {method: np.empty(len(counts)) for method in methods}
    for i, count in enumerate(counts.tolist()):
        for method in errors:
            start = time.perf_counter()
            fitted = space.feature_map(method, count, seed, "sizes")
            seconds[method][i] = time.perf_counter() - start
            features = fitted.apply(fitted.mapping(max(fitted.rank, 1)), sample)
            errors[method][i] = np.sqrt(
                _squared_norm(exact - features @ features.T, space.rows) / norm
            )
    meets = np.min(list(errors.values()), axis=0) <= tolerance
    at = int(meets.argmax()) if meets.any() else -1
    best = min(errors, key=lambda method: errors[method][at])
    return LandmarkCurve(
        counts, errors, seconds, tolerance, int(counts[at]), best, bool(meets.any())
    )
