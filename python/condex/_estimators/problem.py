"""A fit's inputs, checked and in the form that the core's learners take."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from condex import _core
from condex._input import columns
from condex._input.tables import Source
from condex._typing import ColumnLike, Floats, Indices

_GROUP_FOLDS = 5


@dataclass(frozen=True)
class Sample:
    """Rows with their targets, weights (mean one) and offsets (rows × outputs)."""

    table: _core.Table
    schema: _core.Schema
    loss: _core.Loss
    targets: Floats
    weights: Floats | None = None
    offsets: Floats | None = None

    def dataset(self, rows: Indices | None = None) -> _core.Dataset:
        """The given rows or all, less those without weight, which no learner should see."""
        if self.weights is not None and not self.weights.all():
            rows = np.flatnonzero(self.weights) if rows is None else rows[self.weights[rows] > 0]
        return self._whole if rows is None else self._whole.select(rows)

    def can_fit(self, rows: Indices) -> bool:
        """Whether the rows have weight and, under a log link, a positive target in each output."""
        rows = rows if self.weights is None else rows[self.weights[rows] > 0]
        logarithmic = self.loss.link == _core.Link.log
        return len(rows) > 0 and not (logarithmic and not self.targets[rows].any(axis=0).all())

    def with_offsets(self, offsets: Floats | None) -> "Sample":
        return replace(self, offsets=offsets)

    @cached_property
    def _whole(self) -> _core.Dataset:
        return _core.Dataset(
            self.table, self.schema, self.loss, self.targets, self.weights, self.offsets
        )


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
    cv: Any, groups: ColumnLike | None, targets: Floats, classifies: bool, seed: int
) -> list[tuple[Indices, Indices]]:
    """The folds that `cv` and `groups` ask for. Groups are never split, with or without `cv`."""
    if cv is None and groups is None:
        return []
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape != (len(targets),):
            raise ValueError(f"groups has shape {groups.shape}, but there are {len(targets)} rows")
        values = columns.from_numpy(groups, "groups")
        if (values.positions < 0 if isinstance(values, columns.Text) else np.isnan(values)).any():
            raise ValueError("groups contains a missing value")
        if (count := len(np.unique(groups))) < 2:
            raise ValueError("groups has only one group, so none can be held out")
        if cv is None:
            cv = min(_GROUP_FOLDS, count)
    if isinstance(cv, Integral):
        splitter = GroupKFold if groups is not None else StratifiedKFold if classifies else KFold
        cv = splitter(cv, shuffle=True, random_state=seed % 2**32)
    rows = np.arange(len(targets))
    pairs = check_cv(cv).split(rows[:, None], targets, groups)
    folds = [(rows[train], rows[held_out]) for train, held_out in pairs]
    if not folds:
        raise ValueError("cv gave no splits; a generator can be used only once")
    return folds
