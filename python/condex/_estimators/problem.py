"""A fit's inputs, checked and in the form that the core's learners take."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from condex import _core
from condex._input import columns
from condex._input.source import Source
from condex._input.tables import take_columns
from condex._input.vectors import read_groups
from condex._team import ALONE, Team
from condex._typing import Array, ColumnLike, Floats, Indices, TableLike

_GROUP_FOLDS = 5


class Given(NamedTuple):
    """A table and what comes with its rows, as the user gave them."""

    X: TableLike
    y: ColumnLike | None
    weight: ColumnLike | None = None
    offset: ColumnLike | None = None
    groups: ColumnLike | None = None

    def with_values(self, tag: str = "") -> "Given":
        """With values in place of columns' names, and X without those columns."""
        names = [f"y{tag}", f"sample_weight{tag}", f"offset{tag}", "groups"]
        X, values = take_columns(self.X, dict(zip(names, self[1:], strict=True)))
        return Given(X, *values)


def mean_one(weights: Floats | None, what: str, team: Team) -> tuple[Floats | None, float]:
    """The weights over the mean of the positive ones, or None if all are equal; and that mean."""
    if weights is None:
        return None, 1.0
    extremes = np.array([weights.max(initial=0), -weights.min(initial=np.inf)])
    largest, least = np.abs(team.maximum(extremes))
    if largest == 0:
        raise ValueError(f"{what} is zero in every row; at least one weight must be non-zero")
    if least == largest:
        return None, float(largest)
    relative = weights / largest
    total, count = team.sum(np.array([relative[relative > 0].sum(), np.count_nonzero(relative)]))
    return relative / (total / count), float(largest * (total / count))


@dataclass
class Sample:
    """Rows with their targets, weights (mean one) and offsets (rows × outputs)."""

    table: _core.Table
    schema: _core.Schema
    loss: _core.Objective
    targets: Floats
    weights: Floats | None = None
    offsets: Floats | None = None
    # The user's weight that became one.
    weight_unit: float = 1.0
    # If the table is one member's share, so are the arrays, and rows are positions in it.
    team: Team = ALONE
    _whole: _core.Dataset = field(init=False)
    _has_weightless: bool = field(init=False)

    def __post_init__(self) -> None:
        """The core checks the targets against the loss."""
        self._whole = _core.Dataset(
            self.table, self.schema, self.loss, self.targets, self.weights, self.offsets
        )
        self._has_weightless = self.weights is not None and any(
            self.team.share(not self.weights.all())
        )

    def dataset(self, rows: Indices | None = None) -> _core.Dataset:
        """The given rows or all, less those without weight, which no learner should see."""
        if self.weights is not None and self._has_weightless:
            rows = np.flatnonzero(self.weights) if rows is None else rows[self.weights[rows] > 0]
        return self._whole if rows is None else self._whole.select(rows)

    def can_fit(self, rows: Indices) -> bool:
        """Whether the rows have weight and, under a log link, a positive target in each output."""
        rows = rows if self.weights is None else rows[self.weights[rows] > 0]
        logarithmic = self.loss.link == _core.Link.log
        positive = self.targets[rows].any(axis=0) if logarithmic else True
        return bool(self.team.sum(np.r_[len(rows), positive]).all())

    def count(self, rows: Indices) -> int:
        """The number of these rows and of the other members' such rows."""
        return int(self.team.sum(np.array([len(rows)]))[0])

    def whole(self, rows: Indices, values: Array) -> Array:
        """From a value for each of these rows, those of all the members' such rows, in order."""
        if not self.team.has_others:
            return values
        numbers, parts = zip(*self.team.share((self.numbers[rows], values)), strict=True)
        return np.concatenate(parts)[np.argsort(np.concatenate(numbers))]

    @cached_property
    def numbers(self) -> Indices:
        """Each row's place among those of the whole team."""
        return self._whole.identities()

    def with_offsets(self, offsets: Floats | None) -> "Sample":
        return replace(self, offsets=offsets)


@dataclass(frozen=True)
class Problem:
    """Everything that a learner is given."""

    source: Source
    training: Sample
    head: _core.Head
    # The user's way of holding rows out, if any: a validation set, or folds of (train, held out).
    validation: Sample | None = None
    folds: list[tuple[Indices, Indices]] = field(default_factory=list)

    def splits(self) -> list[_core.Split]:
        """The user's splits. If there are none, a learner that needs some draws them at random."""
        if self.validation is not None:
            return [_core.Split(self.training.dataset(), self.validation.dataset())]
        fittable = [fold for fold in self.folds if self.training.can_fit(fold[0])]
        splits = [_core.Split(*map(self.training.dataset, fold)) for fold in fittable]
        splits = [split for split in splits if len(split.held_out) > 0]
        if self.folds and not splits:
            raise ValueError(
                "no split of cv has weighted rows on both sides and, for a loss with a log link, "
                "a positive target to train on"
            )
        return splits


def user_folds(
    cv: Any, groups: ColumnLike | None, sample: Sample, classifies: bool, seed: int
) -> list[tuple[Indices, Indices]]:
    """The folds that `cv` and `groups` ask for. Groups are never split, with or without `cv`.

    Each side of a fold is in row order and has no repeats. A team can select rows in no other
    order, and the learners tell by a fold's size whether it has all the rows.
    """
    if cv is None and groups is None:
        return []
    # A splitter has to see all the rows' targets and groups.
    own = np.arange(sample.table.rows)
    targets = sample.whole(own, sample.targets)
    if groups is not None:
        groups = columns.to_array(groups, "groups")
        if groups.shape != own.shape:
            raise ValueError(f"groups has shape {groups.shape}, but there are {len(own)} rows")
        groups = sample.whole(own, groups)
        if (count := int(read_groups(groups, len(groups)).max()) + 1) < 2:
            raise ValueError("groups has only one group, so none can be held out")
        if cv is None:
            cv = min(_GROUP_FOLDS, count)
    if isinstance(cv, Integral):
        splitter = GroupKFold if groups is not None else StratifiedKFold if classifies else KFold
        cv = splitter(cv, shuffle=True, random_state=seed % 2**32)
    rows = np.arange(len(targets))
    pairs = check_cv(cv).split(rows[:, None], targets, groups)
    folds = [(rows[train], rows[held_out]) for train, held_out in pairs]
    # A splitter with no seed gives each member other folds, so all take the first member's.
    folds = sample.team.share(folds if sample.team.is_first else [])[0]
    if not folds:
        raise ValueError("cv gave no splits; a generator can be used only once")
    return [
        (own[np.isin(sample.numbers, train)], own[np.isin(sample.numbers, held_out)])
        for train, held_out in folds
    ]
