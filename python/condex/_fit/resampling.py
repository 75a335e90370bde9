"""Decides which rows may judge a fit. Nothing else holds rows out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

import numpy as np
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, check_cv

from condex import _core
from condex._fit.sample import Sample
from condex._input.source import InPieces
from condex._typing import Array, Floats, TableLike

_FOLDS = 5
# A fold of more rows than this would judge no better, and leave fewer to train on.
_MAX_FOLD_ROWS = 20_000
# Beyond this, chance balances the classes, and a team need not share its rows' classes.
_MAX_STRATIFIED_ROWS = 2**18
# Random draws repeat with this period, which is prime so that no table's layout shares it.
_PERIOD = 65_521
# With fewer, the rows that a split trains on would all be in one fold, and see no statistics.
_MIN_STATISTIC_FOLDS = 3
# By default, forward splits each hold out one of this many parts of the distinct times.
_PERIODS = 10
# In a wider table, no column is sought along which the user's splits go forwards.
_MAX_SEARCHED_COLUMNS = 512


class Fold(NamedTuple):
    train: Sample
    held_out: Sample

    def split(self) -> _core.Split:
        return _core.Split(self.train.data, self.held_out.data)


@dataclass(frozen=True)
class Resampling:
    """Gives folds of any sample of one table, and so also folds within a fold."""

    seed: int
    # The user's number of random folds.
    count: int | None = None
    # The user's splits: masks over the table of the rows to train on and to hold out.
    splits: tuple[tuple[Array, Array], ...] = ()
    # Whether random folds must between them hold out every class, as most scorers need.
    every_class: bool = False
    # The column that `time=` names, in whose order the rows are, and each table row's value in it.
    time: int | None = None
    times: Floats | None = None

    @classmethod
    def of(
        cls, cv: Any, groups: Array | None, X: TableLike, sample: Sample, seed: int
    ) -> Resampling:
        """What `cv` asks for. `sample` is the whole table, and `groups` are the whole team's."""
        if groups is not None and (cv is None or isinstance(cv, Integral)):
            if (count := len(np.unique(groups))) < 2:
                raise ValueError("groups has only one group, so none can be held out")
            folds = min(_FOLDS, count) if cv is None else cv
            cv = GroupKFold(folds, shuffle=True, random_state=seed % 2**32)
        if cv is None or isinstance(cv, Integral):
            if cv is not None and not 2 <= int(cv) <= len(sample):
                raise ValueError(f"cv must be from 2 to the {len(sample)} rows of X, not {cv}")
            return cls(seed, None if cv is None else int(cv))
        X = _Unseen(len(sample)) if isinstance(X, InPieces) else X
        pairs = list(check_cv(cv).split(X, sample.whole(sample.targets), groups))
        # A splitter with no seed gives each member other splits, so all take the first member's.
        pairs = sample.team.share(pairs if sample.team.is_first else [])[0]
        if not pairs:
            raise ValueError("cv gave no splits; a generator can be used only once")
        numbers = sample.data.identities()

        def mask(side: Any) -> Array:
            chosen = np.zeros(len(sample), bool)
            try:
                chosen[side] = True
            except IndexError as error:
                raise ValueError(f"cv gave a split that is not of X's rows: {error}") from None
            return chosen[numbers]

        return cls(seed, None, tuple((mask(train), mask(held_out)) for train, held_out in pairs))

    @classmethod
    def forward(
        cls, cv: Any, time: int, sample: Sample, weights: Floats | None, seed: int
    ) -> Resampling:
        """Splits the whole table's distinct times, so that the rows of one time stay together."""
        times = sample.column(time)
        distinct = sample.distinct(times if weights is None else times[weights > 0])
        count = len(distinct)
        if not isinstance(cv, TimeSeriesSplit | Integral | None):
            raise ValueError(f"with time, cv must be a number or a TimeSeriesSplit, not {cv!r:.60}")
        if cv is None:
            size = max(1, count // _PERIODS)
            starts = range(count - size, 0, -size)[:_FOLDS][::-1]
            pairs = [(slice(start), slice(start, start + size)) for start in starts]
        else:
            try:
                cv = cv if isinstance(cv, TimeSeriesSplit) else TimeSeriesSplit(cv)
                pairs = list(cv.split(distinct))
            except ValueError as error:
                raise ValueError(f"cv cannot split {count} distinct times: {error}") from None

        def mask(side: Any) -> Array:
            first, last = distinct[side][[0, -1]]
            within: Array = (first <= times) & (times <= last)
            return within

        splits = tuple((mask(train), mask(held_out)) for train, held_out in pairs)
        return cls(seed, splits=splits, time=time, times=times)

    def is_random(self, sample: Sample) -> bool:
        """Whether held-out rows are like the training rows, and not later ones or other groups."""
        return not self.splits and sample.validation is None

    def forward_column(self, sample: Sample) -> int | None:
        """The column along which folds run forwards, if they do.

        It is `time`, or one in which each of the user's splits holds out later rows, by preference
        a date.
        """
        kinds, rows = sample.schema.kinds, sample.rows
        if self.time is not None or not self.splits or sample.schema.width > _MAX_SEARCHED_COLUMNS:
            return self.time
        columns = [j for j in range(sample.schema.width) if kinds[j] != _core.ColumnKind.category]
        sides = [(train[rows], held_out[rows]) for train, held_out in self.splits]

        def extremes(column: int) -> Iterator[tuple[float, float]]:
            values = sample.column(column)
            values = np.where(np.isfinite(values).all(), values, np.inf)
            for train, held_out in sides:
                yield values[train].max(initial=-np.inf), -values[held_out].min(initial=np.inf)

        ends = sample.team.maximum(np.array([list(extremes(j)) for j in columns]))
        counts = {
            j: len(sample.distinct(sample.column(j)))
            for j, (latest, earliest) in zip(columns, (end.T for end in ends), strict=True)
            if (latest <= -earliest).all() and latest.max() < np.inf
        }
        ordered = [j for j in counts if counts[j] > len(sides)]
        return max(
            ordered, key=lambda j: (kinds[j] == _core.ColumnKind.date, counts[j]), default=None
        )

    def folds(
        self, sample: Sample, rows: int, *, parts: int = _FOLDS, min_splits: int = 1
    ) -> list[Fold]:
        """As few folds as hold out this many `rows`; none if the sample cannot spare a row.

        Random folds each hold out one of at least `parts`. Of the user's splits the last are taken,
        since in time order those are most like the final fit.
        """
        if sample.validation is not None:
            return [Fold(sample, sample.validation)]
        if not self.splits:
            parts = self.count or max(parts, len(sample) // _MAX_FOLD_ROWS)
            if self.every_class:
                sizes = np.bincount(_strata(sample), minlength=max(2, sample.loss.outputs))
                rows = len(sample) if sample.team.sum(sizes).min() < 2 * parts else rows
            dealt = self._deal(sample, parts)
            folds = _usable(sample, ((dealt != k, dealt == k) for k in range(parts)))
            return _take(folds, 0, math.ceil(rows * parts / len(sample)))
        latest = _take(self._latest_first(sample), rows, min_splits)
        return latest[::-1] or last_rows(sample, self.times)

    def require_usable(self, sample: Sample) -> None:
        if self.splits and next(self._latest_first(sample), None) is None:
            raise ValueError(
                "no split of cv has weighted rows on both sides and, for a loss with a log link, "
                "a positive target to train on"
            )

    def statistic_folds(self, sample: Sample, groups: Array | None) -> _core.StatisticFolds:
        """A row's target statistics come from other groups, or else from other held-out sets."""
        count, random = _core.StatisticFolds.count, self._random(sample)
        if groups is not None:
            folds = np.unique(groups, return_inverse=True)[1] % count
        else:
            # The rows that no split holds out keep a few random folds.
            taken = min(len(self.splits), count - _MIN_STATISTIC_FOLDS)
            size = len(sample) if taken else min(len(sample), _PERIOD)
            folds = random.integers(taken, count, size)
            for number, (_, held_out) in enumerate(self.splits):
                folds[sample.whole(held_out)] = number % taken
        if np.count_nonzero(np.bincount(folds)) < _MIN_STATISTIC_FOLDS:
            return _core.StatisticFolds(random.integers(count, size=_PERIOD), by_group=False)
        return _core.StatisticFolds(folds, by_group=groups is not None)

    def _latest_first(self, sample: Sample) -> Iterator[Fold]:
        """The user's splits that are usable within this sample."""
        own = sample.rows
        return _usable(sample, ((train[own], held[own]) for train, held in reversed(self.splits)))

    def _random(self, sample: Sample) -> np.random.Generator:
        """Not the seed's own stream, from which a user's columns may have been drawn."""
        return np.random.default_rng([self.seed, len(sample)])

    def _deal(self, sample: Sample, parts: int) -> Array:
        """Each row's fold. Rows line up by class, and each hand of them goes round the folds."""
        places, alone = sample.data.identities(), np.zeros(1, bool)
        if len(sample) <= _MAX_STRATIFIED_ROWS:
            strata = sample.whole(_strata(sample))
            places = np.empty(len(strata), np.intp)
            places[np.argsort(strata, kind="stable")] = np.arange(len(strata))
            # Without its only row, a fit could not know that a class or a positive count exists.
            # And if that leaves one class to hold out, the most confident fit would always win.
            sizes = np.bincount(strata)
            lone = sizes == 1
            lone[1:] &= sample.loss.classifies
            alone = lone[strata] | (lone.any() and np.count_nonzero(sizes > 1) == 1)
            places, alone = sample.own(places), sample.own(alone)
        starts = self._random(sample).integers(parts, size=min(len(sample), _PERIOD))
        folds: Array = np.where(alone, -1, (starts[places // parts % len(starts)] + places) % parts)
        return folds


def run_forwards(folds: Sequence[Fold]) -> bool:
    """Whether no fold trains on a row that a later one holds out."""
    shared = sum(
        np.isin(later.held_out.rows, fold.train.rows).any()
        for fold, later in combinations(folds, 2)
    )
    return not folds[0].train.team.sum(np.array([shared], float)).any()


def last_rows(sample: Sample, times: Floats | None = None) -> list[Fold]:
    """The fold that holds out the last quarter of the rows and their ties, if it is usable."""
    order = np.arange(len(sample)) if times is None else sample.whole(times[sample.rows])
    late = sample.own(order) >= order[len(sample) * 3 // 4]
    return list(_usable(sample, [(~late, late)]))


def _strata(sample: Sample) -> Array:
    """Each row's class; or under a log link, whether its first target is zero."""
    first = sample.own_targets()[:, 0]
    if sample.loss.classifies:
        return first.astype(np.int32)
    return ((first == 0) & (sample.loss.link == _core.Link.log)).astype(np.int8)


def _usable(sample: Sample, masks: Iterable[tuple[Array, Array]]) -> Iterator[Fold]:
    rows = sample.rows
    for train, held_out in masks:
        fold = Fold(sample.select(rows[train]), sample.select(rows[held_out]))
        if len(fold.held_out) and fold.train.can_be_fitted():
            yield fold


def _take(folds: Iterator[Fold], rows: int, count: int) -> list[Fold]:
    taken = []
    for fold in folds:
        taken.append(fold)
        rows -= len(fold.held_out)
        if rows <= 0 and len(taken) >= count:
            break
    return taken


class _Unseen:
    """Stands for X before a splitter, when no one process holds it."""

    def __init__(self, rows: int) -> None:
        self.shape = (rows,)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> NoReturn:
        raise ValueError("cv cannot read an X that is in pieces; pass groups, or a list of splits")
