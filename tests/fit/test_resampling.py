import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import condex
from condex import _core
from condex._fit.resampling import Resampling
from samples import every_regressor, sample_of, smooth


def resampled(y, cv=None, groups=None, loss=None):
    X = np.arange(len(y), dtype=float)[:, None]
    sample = sample_of(X, np.asarray(y, float), loss)
    return sample, Resampling.of(cv, groups, X, sample, seed=0)


@pytest.mark.parametrize("rows", [7, 103, 300_001])
def test_random_folds_hold_each_row_out_once_in_even_parts(rows):
    sample, resampling = resampled(np.zeros(rows))
    folds = resampling.folds(sample, rows)
    assert_array_equal(np.sort(np.concatenate([f.held_out.rows for f in folds])), np.arange(rows))
    assert np.ptp([len(fold.held_out) for fold in folds]) <= 1
    for train, held_out in folds:
        assert_array_equal(np.delete(np.arange(rows), held_out.rows), train.rows)


def test_classes_are_spread_evenly_and_a_lone_row_is_always_trained_on():
    y = np.random.default_rng(0).permutation(np.arange(3).repeat([90, 10, 1]))
    sample, resampling = resampled(y, loss=_core.Objective.classification("log_loss", 3))
    for fold in resampling.folds(sample, 101):
        assert np.bincount(y[fold.held_out.rows], minlength=3).tolist() == [18, 2, 0]


@pytest.mark.parametrize("cv", [None, 3])
def test_groups_stay_together_in_folds_within_folds(cv):
    groups = np.random.default_rng(0).integers(40, size=400)
    sample, resampling = resampled(np.zeros(400), cv, groups)
    for outer in resampling.folds(sample, 400):
        inner = resampling.folds(outer.train, 400)
        assert len(inner) == (cv or 5) - 1
        for train, held_out in inner:
            sides = [set(groups[side.rows]) for side in (train, held_out, outer.held_out)]
            assert sum(map(len, sides)) == len(set.union(*sides)) == 40


def test_time_runs_forward_in_folds_within_folds():
    sample, resampling = resampled(np.zeros(400), TimeSeriesSplit(3))
    for outer in resampling.folds(sample, 400):
        inner = resampling.folds(outer.train, 400)
        assert inner
        for train, held_out in inner:
            assert (
                train.rows.max()
                < held_out.rows.min()
                <= held_out.rows.max()
                < outer.held_out.rows[0]
            )


def test_a_split_beyond_the_rows_is_refused():
    with pytest.raises(ValueError, match="not of X's rows: index 9"):
        resampled(range(5), [([0, 9], [2])])


class ByYear:
    def split(self, X, y=None, groups=None):
        yield np.flatnonzero(X["year"] < 2020), np.flatnonzero(X["year"] == 2020)


@every_regressor
def test_a_splitter_gets_x(make):
    X, y, _ = smooth()
    frame = pd.DataFrame({"x": X[:, 0], "year": 2017 + np.arange(300) % 4})
    fitted = [make(cv=cv).fit(frame, y) for cv in (ByYear(), list(ByYear().split(frame)))]
    assert fitted[0].model_.to_bytes() == fitted[1].model_.to_bytes()
    with pytest.raises(ValueError, match="cv cannot read"):
        make(cv=ByYear()).fit(condex.Batches([(frame, y)]))
