import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from condex import _core
from condex._fit.blend import Blend
from condex._fit.learner import Constant, Learner, Problem
from condex._fit.resampling import Resampling
from condex._fit.stack import Stack
from condex._fit.trees import Trees
from condex._fit.weights import blend_weights
from samples import head_of, sample_of, smooth


def metric_on(y, weights=None):
    sample = sample_of(np.zeros((len(y), 1)), y)
    data = (sample if weights is None else sample.weighted(weights)).data
    return _core.Metric([_core.Split(data, data)], sample.loss, None, neighbours=True)


def test_the_paired_test_is_students():
    before, after = np.random.default_rng(0).normal(size=(2, 32, 3))
    expected = stats.ttest_rel(before, after).statistic
    for unit in (1e-200, 1, 1e200):
        assert_allclose(_core.improvement(unit * before, unit * after), expected)
    assert_allclose(_core.improvement(before[:1], before[:1] - [1, 0, -1]), [np.inf, 0, -np.inf])


def test_block_losses_add_up_to_each_outputs_weighted_mean():
    rng = np.random.default_rng(0)
    (y, scores), weights = rng.normal(size=(2, 320, 2)), rng.uniform(1, 2, 320)
    expected = (weights[:, None] * (y - scores) ** 2 / 2).reshape(32, 10, 2).sum(axis=1)
    assert_allclose(metric_on(y, weights)(scores), expected / weights.sum())


def test_weights_recover_each_outputs_mixture_and_drop_what_buys_nothing():
    scores = np.random.default_rng(0).normal(size=(9, 2000, 2))
    expected = np.zeros((9, 2))
    expected[:2, 0], expected[2:5, 1] = [0.25, 0.75], 1 / 3
    y = (scores * expected[:, None]).sum(axis=0)
    assert_allclose(blend_weights(metric_on(y), scores, 0, np.ones(9, bool)), expected, atol=1e-12)


class Spy(Learner):
    """Notes the rows of each fit, and adds `error` to the best constant."""

    def __init__(self, error=0.0):
        self.error, self.rows = error, []

    def fit(self, sample, problem):
        self.rows.append(len(sample))
        fit = Constant().fit(sample, problem)
        model = _core.Model.constant(sample.schema, problem.head, fit.model.intercept + self.error)
        return type(fit)(model, self, None)


def blended(candidates):
    sample = sample_of(*smooth(500)[:2])
    return Blend(candidates).fit(sample, Problem(head_of(sample), Resampling(0), jobs=1))


def test_a_learner_that_two_candidates_share_is_fitted_once_for_each_fold():
    shared = Spy()
    fit = blended({"alone": shared, "stacked": Stack(shared, Trees())})
    assert shared.rows == [400] * 5 + [500]
    assert fit.components["stacked"].weight == pytest.approx(1)


def test_a_clear_loser_and_what_stands_on_it_end_after_one_fold():
    loser = Spy(error=50.0)
    fit = blended({"trees": Trees(), "loser": loser, "stacked": Stack(loser, Trees())})
    assert loser.rows == [400]
    assert list(fit.components) == ["trees"]
