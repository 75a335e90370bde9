"""Finds derived features that trees can use: pairs of numbers, and crosses of categories.

A tree follows a ratio or a difference only as a staircase, and a cross only level by level. All
such features of the most useful columns are offered to a short run of boosting, and those that it
gains most from are kept. That run takes a feature's near copies for nothing, as a score for each
feature alone would not.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from condex import _core
from condex._fit.features import as_levels, counts, cross, with_features
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.resampling import Fold
from condex._fit.sample import Sample
from condex._fit.trees import Trees, TreesFit
from condex._typing import Floats

_OPERATIONS = (
    _core.Operation.sum,
    _core.Operation.difference,
    _core.Operation.ratio,
    _core.Operation.product,
)
_NUMBERS = (_core.ColumnKind.number, _core.ColumnKind.date, _core.ColumnKind.duration)
# Of the most useful columns, this many are considered, paired and crossed.
_CONSIDERED, _PAIRED, _CROSSED = 24, 10, 6
_KEPT = 12
# The screen's run.
_ROWS, _ROUNDS, _RATE, _BINS = 30_000, 30, 0.25, 63
# A cross has a target statistic for each output, and every tree tries them all.
_MAX_CROSSED_OUTPUTS = 10
_MAX_LEVELS = 20_000
# A column with more values than this is counted; a number, if each has about so many rows.
_MANY_LEVELS, _ROWS_PER_VALUE = 12, 10


@dataclass(frozen=True, eq=False)
class Screened(Learner):
    """Trees with derived features."""

    enough_share = Trees.enough_share

    trees: Trees
    # None to find them.
    features: Sequence[_core.Feature] | None = None

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        features = self._features(sample, sample, problem)
        return _settled(self.trees.fit(with_features(sample, features), problem), features)

    def fit_folds(self, sample: Sample, folds: Sequence[Fold], problem: Problem) -> Iterator[Fit]:
        """The rows that judge the first fold, and so the race, have no say in the features."""
        features = self._features(sample, folds[0].train, problem)
        folds = [Fold(*(with_features(side, features) for side in fold)) for fold in folds]
        for fit in self.trees.fit_folds(sample, folds, problem):
            yield _settled(fit, features)

    def _features(self, sample: Sample, train: Sample, problem: Problem) -> Sequence[_core.Feature]:
        """Levels come from the whole sample, and targets only from `train`."""
        if self.features is not None:
            return self.features
        rounds = math.ceil(_ROUNDS / sample.loss.outputs**0.5)
        screen = replace(
            self.trees, rounds=rounds, learning_rate=_RATE, max_bins=_BINS, max_features=0.5
        )

        def gains(rows: Sample) -> Floats:
            return screen.coded_gains(rows.data.sample(_ROWS), replace(problem, callback=None))

        # The columns that interact mostly have effects of their own too, which `train` may have
        # lost to an earlier learner's offsets.
        own, plain = sample.schema, replace(train, offsets=sample.offsets)
        distinct = {j: _distinct_values(sample, j) for j in _best(gains(plain), _CONSIDERED)}
        offered = _with_crosses(sample, distinct).with_features(_pairs(own, distinct))
        if offered.coded_width == own.coded_width:
            return []
        gained = gains(with_features(train, offered.features))
        gained[: own.coded_width] = 0
        kept = [j for j in _best(gained, _KEPT) if gained[j] > 0]
        return _with_only(own, offered, kept).features


def _best(gains: Floats, count: int) -> list[int]:
    return list(map(int, np.argsort(-gains, kind="stable")[:count]))


def _settled(fit: TreesFit, features: Sequence[_core.Feature]) -> Fit:
    return Fit(fit.model, Screened(fit.settled, features), None)


def _distinct_values(sample: Sample, column: int) -> int:
    """Among some rows, which are the same for a whole team."""
    return len(np.unique(_core.coded_columns(sample.data.sample(_ROWS), [column])))


def _pairs(schema: _core.Schema, distinct: Mapping[int, int]) -> list[_core.Feature]:
    """A date is paired only with another, by their difference."""
    kinds = schema.kinds
    numbers = [j for j, count in distinct.items() if kinds[j] in _NUMBERS and count > 2]
    return [
        _core.Feature(operation, a, b)
        for a, b in combinations(numbers[:_PAIRED], 2)
        for operation in _OPERATIONS
        if _core.ColumnKind.date not in (kinds[a], kinds[b])
        or (kinds[a] == kinds[b] and operation == _core.Operation.difference)
    ]


def _with_crosses(sample: Sample, distinct: Mapping[int, int]) -> _core.Schema:
    """With repeated numbers as levels, the counts of levels, and crosses."""
    if sample.loss.outputs > _MAX_CROSSED_OUTPUTS:
        return sample.schema
    kinds, min_rows = sample.schema.kinds, max(2, len(sample) // _MAX_LEVELS)
    categories = []
    for j, count in distinct.items():
        if kinds[j] == _core.ColumnKind.category:
            categories.append(j)
        elif _MANY_LEVELS < count <= min(len(sample), _ROWS) // _ROWS_PER_VALUE:
            sample = with_features(sample, [levels := as_levels(sample, j, min_rows)])
            categories.append(sample.schema.position(levels))
        if len(categories) == _CROSSED:
            break
    many = [j for j in categories if len(sample.schema.column(j).levels) > _MANY_LEVELS]
    return sample.schema.with_features(
        [counts(sample, j) for j in many]
        + [cross(sample, a, b, min_rows) for a, b in combinations(categories, 2)]
    )


def _with_only(schema: _core.Schema, offered: _core.Schema, kept: Sequence[int]) -> _core.Schema:
    """`schema` with those of the offered features, and the features that they are made from."""
    derived = offered.features

    def add(column: int) -> int:
        nonlocal schema
        if column < offered.width:
            return column
        old = derived[column - offered.width]
        operands = add(old.first), add(old.second)
        feature = _core.Feature(old.operation, *operands, old.values, old.as_levels)
        schema = schema.with_features([feature])
        return schema.position(feature)

    for column in kept:
        add(column)
    return schema
