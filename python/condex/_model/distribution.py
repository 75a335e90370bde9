"""Questions put to a model's conditional distribution. They need NumPy alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from condex import _core
from condex._input.vectors import read_numbers
from condex._model.calls import check_calls
from condex._typing import Array, ColumnLike, Floats, TableLike

# Each row has up to 4,000 nodes of quadrature.
_BLOCK_ROWS = 256
# Uniform numbers are drawn as the middles of this many equal cells, so that none is 0 or 1.
_CELLS = 2**52


@dataclass(frozen=True)
class RowDistributions:
    """The distributions of y at the rows of a table."""

    model: _core.Model
    table: _core.Table
    offsets: Floats | None
    jobs: int

    def quantile(self, q: ColumnLike) -> Floats:
        levels = read_numbers(q, "q")
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(
                f"q must be a level strictly between 0 and 1, or a list of them: {q!r}"
            )
        values = self._ask(_core.row_quantiles, levels.reshape(1, -1))
        return values if levels.ndim else values[:, 0]

    def interval(self, coverage: float) -> Floats:
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be strictly between 0 and 1, not {coverage!r}")
        return self._ask(_core.row_intervals, coverage)

    def cdf(self, t: ColumnLike) -> Floats:
        values, rows = _read_values(t, "t"), self.table.rows
        if values.ndim > 2 or (values.ndim == 2 and len(values) not in (1, rows)):
            raise ValueError(f"t has shape {values.shape}, not (), (values,) or ({rows}, values)")
        levels = self._ask(_core.row_cdfs, np.atleast_2d(values))
        return levels if values.ndim else levels[:, 0]

    def log_density(self, y: ColumnLike) -> Floats:
        values, rows = _read_values(y, "y"), self.table.rows
        if values.shape[:1] not in ((), (rows,), (1,) * (values.ndim == 2)) or values.ndim > 2:
            raise ValueError(
                f"y has shape {values.shape}, not (), ({rows},), ({rows}, values) or (1, values)"
            )
        if values.ndim == 2:
            return self._ask(_core.row_log_densities, values)
        return self._ask(_core.row_log_densities, values.reshape(-1, 1))[:, 0]

    def sample(self, size: int | None, random_state: Any) -> Floats:
        if size is not None and (not isinstance(size, Integral) or size < 0):
            raise ValueError(f"size must be a number of draws for each row, not {size!r}")
        shape = self.table.rows, 1 if size is None else size
        rng = np.random.default_rng(random_state)
        uniforms = (rng.integers(_CELLS, size=shape) + 0.5) / _CELLS
        draws = self._ask(_core.row_draws, uniforms, rng.standard_normal(shape))
        return draws[:, 0] if size is None else draws

    def expect(self, g: Callable[[Floats], Any]) -> Array:
        if not callable(g):
            raise TypeError(f"g must be a function of an array, not {g!r}")
        parts = []
        for nodes, weights in self._quadratures():
            values = np.asarray(g(nodes.ravel()))
            if values.shape[:1] != (nodes.size,):
                raise ValueError(
                    f"g must give a result for each value, but {nodes.size} gave {values.shape}"
                )
            by_row = values.reshape(nodes.shape + values.shape[1:])
            parts.append(np.einsum("ij,ij...->i...", weights, by_row))
        return np.concatenate(parts)

    def variance(self) -> Floats:
        return np.concatenate(
            [
                (weights * np.square(nodes - (weights * nodes).sum(axis=1)[:, None])).sum(axis=1)
                for nodes, weights in self._quadratures()
            ]
        )

    def _ask(self, question: Callable[..., Floats], *arguments: Any) -> Floats:
        return question(self.model, self.table, self.offsets, *arguments, self.jobs)

    def _quadratures(self) -> Iterator[tuple[Floats, Floats]]:
        rows = self.table.rows
        for start in range(0, max(1, rows), _BLOCK_ROWS):
            nodes, weights = self._ask(_core.row_quadratures, start, min(start + _BLOCK_ROWS, rows))
            yield nodes, weights / weights.sum(axis=1, keepdims=True)


def _read_values(values: ColumnLike, name: str) -> Floats:
    numbers = read_numbers(values, name)
    if np.isnan(numbers).any():
        raise ValueError(f"{name} contains NaN")
    return numbers


@check_calls
class DistributionQueries:
    """What a `ConditionalDistribution` and its `Model` both answer."""

    def _distributions(self, X: TableLike, offset: ColumnLike | None) -> RowDistributions:
        raise NotImplementedError

    def expect(
        self, g: Callable[[Floats], Any], X: TableLike, *, offset: ColumnLike | None = None
    ) -> Array:
        """E[g(Y) | x] for each row. `g` gives a value or a vector for each entry of an array."""
        return self._distributions(X, offset).expect(g)

    def variance(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Var(Y | x) for each row."""
        return self._distributions(X, offset).variance()

    def cdf(self, X: TableLike, t: ColumnLike, *, offset: ColumnLike | None = None) -> Floats:
        """P(Y ≤ t | x). A number gives shape (rows,), and a list gives (rows, values).

        For each row's own values, pass `t` with shape (rows, values).
        """
        return self._distributions(X, offset).cdf(t)

    def quantile(self, X: TableLike, q: ColumnLike, *, offset: ColumnLike | None = None) -> Floats:
        """Quantiles, which never cross. A number gives shape (rows,), and a list (rows, levels)."""
        return self._distributions(X, offset).quantile(q)

    def interval(
        self, X: TableLike, coverage: float = 0.9, *, offset: ColumnLike | None = None
    ) -> Floats:
        """Central intervals, calibrated to hold `coverage` of new rows; shape (rows, 2)."""
        return self._distributions(X, offset).interval(coverage)

    def log_density(
        self, X: TableLike, y: ColumnLike, *, offset: ColumnLike | None = None
    ) -> Floats:
        """The log of the density at each row's y, or of its probability if it is a point mass.

        For curves, pass `y` with shape (1, values) or (rows, values).
        """
        return self._distributions(X, offset).log_density(y)

    def sample(
        self,
        X: TableLike,
        size: int | None = None,
        *,
        random_state: Any = None,
        offset: ColumnLike | None = None,
    ) -> Floats:
        """Independent draws of y; shape (rows,), or (rows, size).

        `random_state` is anything that `numpy.random.default_rng` takes.
        """
        return self._distributions(X, offset).sample(size, random_state)
