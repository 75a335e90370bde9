"""The linear learner: a penalized sum of one curve or table for each column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from condex import _core
from condex._fit.effects import Effects, Ramp, bends, keep_monotone, line, linear_model
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.sample import Sample
from condex._typing import Floats

# A fit costs the square of the coefficients that all rows share, so wider tables are not for it.
MAX_COLUMNS = 512
# Numbers bend, and categories are solved for exactly, as far as this many coefficients allow.
_COEFFICIENTS = 256
_MAX_BENDS, _MAX_EXACT_LEVELS = 8, 32
_KNOT_ROWS = 4096
# The guess at a column's variance, over that of the noise.
COLUMN_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class Linear(Learner):
    """Each column's penalties are learnt from the training rows, so it needs no folds.

    It reads every column of the sample, derived or not, and stays level beyond their ranges.
    """

    enough_share = 0.96

    # A sign for each input column, or none at all. A constrained column gets a straight line.
    monotone: tuple[int, ...] = ()

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        effects = Effects(sample.schema)
        add_columns(effects, sample, range(sample.schema.coded_width), self.monotone)
        coefficients = keep_monotone(effects.fit(sample, problem.jobs), self.monotone)
        return Fit(linear_model(coefficients, sample.schema, problem.head), self, None)


def add_columns(
    effects: Effects,
    sample: Sample,
    columns: Sequence[int],
    monotone: Sequence[int],
    many_levels: bool = True,
) -> list[Ramp]:
    """Returns the numbers' straight lines. Categories of `many_levels` may be left out."""
    schema, kinds = sample.schema, sample.schema.kinds
    constrained = {j for j, sign in enumerate(monotone) if sign}
    columns = [j for j in columns if j in constrained or constrained.isdisjoint(schema.sources(j))]
    categories = [j for j in columns if kinds[j] == _core.ColumnKind.category]
    numbers = finite_values(sample, [j for j in columns if kinds[j] != _core.ColumnKind.category])
    count = min(_MAX_BENDS, _COEFFICIENTS // max(1, len(numbers)) - 1)
    lines = [line(j, values) for j, values in numbers.items()]
    for straight, (j, values) in zip(lines, numbers.items(), strict=True):
        effects.add([straight], COLUMN_VARIANCE)
        if count > 1 and j not in constrained:
            effects.add(bends(j, values, count), COLUMN_VARIANCE)
    room = effects.width() + _COEFFICIENTS
    for j in sorted(categories, key=effects.levels):
        if 0 < effects.levels(j) <= min(_MAX_EXACT_LEVELS, room - effects.width()):
            effects.add([None], COLUMN_VARIANCE, by=j)
        elif many_levels and effects.levels(j):
            effects.add([None], COLUMN_VARIANCE, within=j)
    return lines


def finite_values(sample: Sample, columns: Sequence[int]) -> dict[int, Floats]:
    """Those of some rows, which are the same for a whole team, in each column where they vary."""
    some = sample.data.sample(_KNOT_ROWS)
    found = {}
    for j in columns:
        values = _core.coded_columns(some, [j]).ravel()
        # Beyond this, sums and slopes could overflow.
        values = values[np.abs(values) < 1e300]
        if len(values) and np.ptp(values) > 1e-300:
            found[j] = values
    return found
