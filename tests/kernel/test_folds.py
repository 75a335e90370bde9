"""What one fold's kernel model passes on to the others and to the refit."""

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

import condex
from condex import _core
from condex._estimators.supervised import Given
from condex._fit.kernel import Kernel
from condex._fit.learner import Problem, cross_fit
from condex._fit.resampling import Resampling
from condex._input.tables import open_table
from condex.bench import friedman, rmse
from samples import head_of, sample_of


def setting(X, y):
    sample = sample_of(X, y)
    problem = Problem(head_of(sample), Resampling(0), 1)
    design = _core.DesignOptions()
    design.shape = None
    kernel = Kernel(design, _core.NewtonOptions())
    return kernel, sample, problem.resampling.folds(sample, len(y)), problem


@pytest.mark.parametrize("columns", [10, 100])
def test_held_out_scores_find_nothing_in_noise(columns):
    rng = np.random.default_rng(0)
    y = rng.normal(size=400)
    kernel, sample, folds, problem = setting(rng.normal(size=(400, columns)), y)
    scores = np.concatenate(cross_fit(kernel, sample, folds, problem).scores)[:, 0]
    rows = np.concatenate([fold.held_out.rows for fold in folds])
    assert rmse(y[rows], scores) > 0.99 * y.std()


def test_the_refit_is_as_good_as_a_fit_that_tunes_for_itself():
    (X, y), (X_new, y_new) = friedman(800), friedman(3000, seed=1)
    # The first fold trains on no missing value, and so lacks the feature that flags one.
    X[setting(X, y)[2][0].held_out.rows[0], 2] = np.nan
    kernel, sample, folds, problem = setting(X, y)
    crossed = cross_fit(kernel, sample, folds, problem)
    assert len({len(fit.summary.expansion.metric.scales) for fit in crossed.fits}) > 1
    refit, alone = crossed.fit(sample, problem), kernel.fit(sample, problem)
    assert len(refit.summary.expansion.landmarks) > len(crossed.fits[0].summary.expansion.landmarks)

    def error(fit):
        table = _core.Table.dense(X_new)
        return rmse(y_new, fit.model.predict(table, None, _core.Output.prediction, 1).ravel())

    assert error(refit) < 1.02 * error(alone)


def earlier_choices(monkeypatch, estimator, X, y, **given):
    """Whether each fold's fit, and then the refit, began from what another chose."""
    sample, problem, _ = estimator._read(open_table(X), Given(X, y, **given), None, None)
    folds, found, solve = problem.resampling.folds(sample, 1, min_splits=3), [], Kernel.solve

    def watched(kernel, *arguments):
        found.append(kernel.earlier is not None)
        return solve(kernel, *arguments)

    monkeypatch.setattr(Kernel, "solve", watched)
    cross_fit(setting(X, y)[0], sample, folds, problem).fit(sample, problem)
    return found


def test_later_periods_resume_from_earlier_ones_and_the_refit_starts_afresh(monkeypatch):
    X, y = friedman(300, 6)
    assert earlier_choices(monkeypatch, condex.Regressor(time=5), X, y) == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (None, np.arange(300) // 10),
        (2, np.arange(300) // 10),
        (list(TimeSeriesSplit(4).split(range(300)))[::-1], None),
    ],
)
def test_no_metric_is_passed_on_to_a_fold_whose_rows_it_has_seen(monkeypatch, cv, groups):
    X, y = friedman(300, 6)
    X[:, 5] = np.arange(300)
    found = earlier_choices(monkeypatch, condex.Regressor(cv=cv), X, y, groups=groups)
    assert len(found) >= 3
    assert not any(found)


def test_a_resumed_period_is_judged_about_as_one_that_is_tuned_afresh():
    X, y = friedman(1000, 6)
    X[:, 5] = np.arange(1000)
    y += np.cumsum(np.random.default_rng(0).normal(0, 0.05, 1000))
    sample, problem, _ = condex.Regressor(time=5)._read(open_table(X), Given(X, y), None, None)
    kernel, folds = setting(X, y)[0], problem.resampling.folds(sample, 1, min_splits=3)
    resumed, afresh = (
        rmse(y[folds[-1].held_out.rows], problem.scores(fits[-1].model, folds[-1].held_out)[:, 0])
        for fits in (list(kernel.fit_folds(sample, some, problem)) for some in (folds, folds[-1:]))
    )
    assert resumed < 1.05 * afresh
