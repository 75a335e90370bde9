"""Questions put to a model's conditional distribution. They need NumPy alone."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np

from condex import _core
from condex._input.vectors import read_numbers
from condex._typing import Array, ColumnLike, Floats

# Expectations integrate the quantile function over cells of equal width in normal scores, which
# reach into the tails without spending many nodes there.
_EDGES = np.array([math.erfc(t / math.sqrt(2)) / 2 for t in np.linspace(5, -5, 501)])
_NODES = (_EDGES[1:] + _EDGES[:-1]) / 2
_NODE_WEIGHTS = np.diff(_EDGES) / (_EDGES[-1] - _EDGES[0])
_BLOCK_ROWS = 4096


class RowDistributions:
    """The distributions of y at some rows.

    If y `counts`, each whole number collects the probability within a half of it. A half
    goes away from zero, since a bound of the support may lie there.
    """

    def __init__(
        self, model: _core.Model, table: _core.Table, means: Floats, jobs: int, counts: bool
    ) -> None:
        self._core, self._table, self._means = model, table, means
        self._jobs, self._counts = jobs, counts

    def quantile(self, q: ColumnLike) -> Floats:
        levels = read_numbers(q, "q")
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(
                f"q must be a level strictly between 0 and 1, or a list of them: {q!r}"
            )
        values = self._quantiles(levels.reshape(1, -1), 0, len(self._means))
        return values if levels.ndim else values[:, 0]

    def interval(self, coverage: float) -> Floats:
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be strictly between 0 and 1, not {coverage!r}")
        nominal = _core.nominal_coverage(self._core, coverage)
        return self.quantile([(1 - nominal) / 2, (1 + nominal) / 2])

    def cdf(self, t: ColumnLike) -> Floats:
        values, rows = read_numbers(t, "t"), len(self._means)
        if np.isnan(values).any():
            raise ValueError("t contains NaN")
        if values.ndim > 2 or (values.ndim == 2 and len(values) not in (1, rows)):
            raise ValueError(f"t has shape {values.shape}, not (), (values,) or ({rows}, values)")
        ends = np.atleast_2d(values)
        if self._counts:
            ends = np.floor(ends) + 0.5
            ends = np.where(ends > 0, np.nextafter(ends, 0), ends)
        levels = _core.row_cdfs(self._core, self._table, 0, self._means, ends, self._jobs)
        return levels if values.ndim else levels[:, 0]

    def expect(self, g: Callable[[Floats], Any]) -> Array:
        if not callable(g):
            raise TypeError(f"g must be a function of an array, not {g!r}")
        parts = []
        for nodes in self._node_blocks():
            values = np.asarray(g(nodes.ravel()))
            if values.shape[:1] != (nodes.size,):
                raise ValueError(
                    f"g must give a result for each value, but {nodes.size} gave {values.shape}"
                )
            by_row = values.reshape(nodes.shape + values.shape[1:])
            parts.append(np.tensordot(by_row, _NODE_WEIGHTS, (1, 0)))
        return np.concatenate(parts)

    def variance(self) -> Floats:
        return np.concatenate(
            [
                np.square(nodes - (nodes @ _NODE_WEIGHTS)[:, None]) @ _NODE_WEIGHTS
                for nodes in self._node_blocks()
            ]
        )

    def _node_blocks(self) -> Iterator[Floats]:
        for start in range(0, max(1, len(self._means)), _BLOCK_ROWS):
            nodes = self._quantiles(_NODES[None], start, start + _BLOCK_ROWS)
            yield np.trunc(nodes + np.copysign(0.5, nodes)) if self._counts else nodes

    def _quantiles(self, levels: Floats, start: int, stop: int) -> Floats:
        means = self._means[start:stop]
        return _core.row_quantiles(self._core, self._table, start, means, levels, self._jobs)
