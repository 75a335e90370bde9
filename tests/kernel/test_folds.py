"""What one fold's kernel model passes on to the others and to the refit."""

import numpy as np
import pytest

from condex import _core
from condex._fit.kernel import Kernel
from condex._fit.learner import Problem, cross_fit
from condex._fit.resampling import Resampling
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
