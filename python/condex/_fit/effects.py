"""The parts of a linear model: which to fit, and the term that their coefficients make.

cpp/linear/design.hpp defines ramps, effects and groups.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._typing import Floats

# So large a variance is no penalty, yet keeps the equations solvable.
UNPENALIZED = 1e5
# Each member of a team fits a copy of so small a table sooner than it exchanges sums of it.
_MAX_GATHERED_VALUES = 2**18


class Ramp(NamedTuple):
    column: int
    lowest: float
    highest: float
    centre: float
    scale: float

    def at(self, values: Floats) -> Floats:
        scaled: Floats = (values.clip(self.lowest, self.highest) - self.centre) / self.scale
        return scaled


# A sum of ramps and a constant, by their weights.
type Curve = dict[Ramp | None, float]
# A ramp or a constant, and the categories for whose levels it has separate coefficients.
type Key = tuple[Ramp | None, tuple[int, ...]]
# An axis for each category, whose last entry is for a missing level, and then one for the outputs.
type Coefficients = dict[Key, Floats]


class Effects:
    """A list of effects that grows. It starts with an intercept."""

    def __init__(self, schema: _core.Schema) -> None:
        self._schema = schema
        self._groups: dict[
            int | None, list[tuple[list[tuple[Ramp | None, float]], int | None, int]]
        ] = {}
        self._priors: list[tuple[float, bool, bool]] = []
        self.add([None], UNPENALIZED)

    def add(
        self,
        curves: Sequence[Curve | Ramp | None],
        variance: float,
        by: int | None = None,
        within: int | None = None,
        *,
        learnt: bool = True,
        by_level: bool = False,
    ) -> None:
        """Effects that share a prior, for whose variance this is a guess if it is `learnt`.

        Either category gives each level its own coefficients. `by` suits a few levels, since it is
        solved for exactly with the rest of its group, and `within` any number. With `by_level`,
        each level of `within` also learns a variance of its own.
        """
        if curves:
            sums = [curve if isinstance(curve, dict) else {curve: 1.0} for curve in curves]
            effects = [(list(curve.items()), by, len(self._priors)) for curve in sums]
            self._groups.setdefault(within, []).extend(effects)
            self._priors.append((variance, learnt and variance != UNPENALIZED, by_level))

    def levels(self, category: int | None) -> int:
        return 1 if category is None else len(self._schema.column(category).levels)

    def width(self, within: int | None = None) -> int:
        """The coefficients that all rows share, or those of one level of a category."""
        return sum(self.levels(by) for _, by, _ in self._groups.get(within, []))

    def fit(self, sample: Sample, jobs: int) -> Coefficients:
        groups = list(self._groups.items())
        is_small = len(sample) * sample.schema.coded_width <= _MAX_GATHERED_VALUES
        data = (
            sample.data.sample(len(sample)) if is_small and sample.team.has_others else sample.data
        )
        intercept, rest = _core.fit_linear(data, groups, self._priors, jobs)
        parts: list[tuple[Key, Floats]] = [((None, ()), intercept)]
        for within, effects in groups:
            own, rest = np.split(rest, [self.levels(within) * self.width(within)])
            own = own.reshape(self.levels(within), -1, len(intercept))
            for summands, by, _ in effects:
                values, own = np.split(own, [self.levels(by)], axis=1)
                categories = tuple(j for j in (within, by) if j is not None)
                table = np.zeros([*(self.levels(j) + 1 for j in categories), len(intercept)])
                present = table[(slice(-1),) * len(categories)]
                present[...] = values.reshape(present.shape)
                parts += [((ramp, categories), weight * table) for ramp, weight in summands]
        return summed(parts)


def summed(parts: Iterable[tuple[Key, Floats]]) -> Coefficients:
    total: Coefficients = {}
    for key, table in parts:
        total[key] = total.get(key, 0) + table
    return total


def line(column: int, values: Floats) -> Ramp:
    """The standardized number, which stays level beyond these values."""
    centre = float(values.mean())
    # Scaled first, since squares may overflow.
    spread = float(np.ptp(values))
    scale = spread * float(((values - centre) / spread).std())
    return Ramp(column, float(values.min()), float(values.max()), centre, scale)


def bends(column: int, values: Floats, count: int) -> list[Ramp]:
    """Up to `count` ramps between quantiles. Under one prior, they are a random walk in rank."""
    knots = np.unique(values)
    if len(knots) > count + 1:
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count + 1), method="nearest"))
    if len(knots) < 3:
        return []
    root = math.sqrt(len(knots) - 1)
    return [
        Ramp(column, low, high, float(values.clip(low, high).mean()), (high - low) * root)
        for low, high in pairwise(knots.tolist())
    ]


def keep_monotone(coefficients: Coefficients, signs: Sequence[int]) -> Coefficients:
    """Flattens each ramp that runs against the sign of its column."""

    def kept(ramp: Ramp | None, table: Floats) -> Floats:
        sign = signs[ramp.column] if ramp is not None and ramp.column < len(signs) else 0
        return np.where(sign * table < 0, 0, table)

    return {key: kept(key[0], table) for key, table in coefficients.items()}


def linear_model(coefficients: Coefficients, schema: _core.Schema, head: _core.Head) -> _core.Model:
    intercept = coefficients[None, ()]
    outputs = len(intercept)
    encodings, centres, rows, slopes = [], [], [], []
    for (ramp, categories), table in coefficients.items():
        if len(categories) == 2:
            pairs = np.arange(table.size // outputs, dtype=float)
            cross = _core.Feature(_core.Operation.cross, *categories, pairs)
            schema = schema.with_features([cross])
            categories = (schema.position(cross),)
            table = np.vstack([table.reshape(-1, outputs), np.zeros(outputs)])
        if ramp is not None:
            column, lowest, highest, centre, scale = ramp
            if categories:
                slopes.append((column, categories[0], centre, table / scale, lowest, highest))
            else:
                number = _core.Method.number
                encodings.append(_core.Encoding(column, number, [centre], False, lowest, highest))
                centres.append(centre)
                rows.append(table / scale)
        elif categories:
            encodings.append(_core.Encoding(categories[0], _core.Method.table, table.ravel()))
            centres += [0.0] * outputs
            rows += list(np.eye(outputs))
    if not encodings and not slopes:
        return _core.Model.constant(schema, head, intercept)
    encoder, matrix = _core.Encoder(schema, encodings), np.reshape(rows, (-1, outputs))
    return _core.Model.linear(schema, head, intercept, encoder, np.array(centres), matrix, slopes)
