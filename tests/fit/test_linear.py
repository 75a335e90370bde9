"""The linear learner, against scikit-learn's ridges and against known truths."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor, Ridge

import condex
from condex import _core
from condex._estimators.supervised import Given
from condex._fit.linear import Linear
from condex._input.tables import open_table
from condex._team import Team
from samples import sample_of

INTERCEPT = ([(None, 1)], None, 0)


def unit_ramp(column):
    return [((column, -np.inf, np.inf, 0.0, 1.0), 1)]


def ridge(sample, variance, learnt=False):
    effects = [INTERCEPT, *((unit_ramp(j), None, 1) for j in range(sample.schema.width))]
    priors = [(1e9, False, False), (variance, learnt, False)]
    return _core.fit_linear(sample.data, [(None, effects)], priors, 1)[1][1:, 0]


def fitted(estimator, X, y, monotone=(), **given):
    sample, problem, _ = estimator._read(open_table(X), Given(X, y, **given), None, None)
    return condex.Model(Linear(monotone).fit(sample, problem).model, 1)


def test_a_fixed_prior_is_a_ridge_penalty_in_units_of_curvature():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 5)), rng.uniform(0, 2, 600)
    scores = X @ rng.normal(0, 0.4, 5)
    y = scores + rng.normal(size=600)
    expected = Ridge(100).fit(X, y, weights).coef_
    assert_allclose(ridge(replace(sample_of(X, y), weights=weights), 0.01), expected, atol=1e-9)

    y = rng.poisson(np.exp(scores)).astype(float)
    expected = PoissonRegressor(alpha=100 * y.mean() / 600, tol=1e-9).fit(X, y).coef_
    found = ridge(sample_of(X, y, _core.Objective.regression("poisson")), 0.01)
    assert_allclose(found, expected, atol=1e-3)

    y = (scores > rng.logistic(size=600)).astype(float)
    expected = LogisticRegression(alpha=100 * y.var(), tol=1e-9).fit(X, y).coef_[0]
    found = ridge(sample_of(X, y, _core.Objective.classification("log_loss", 2)), 0.01)
    assert_allclose(found, expected, atol=1e-3)


def test_a_design_too_large_to_hold_whole_is_the_same_ridge():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 40)), rng.normal(size=60_000)
    assert_allclose(ridge(sample_of(X, y), 0.01), Ridge(100).fit(X, y).coef_, atol=1e-9)


def test_a_sum_of_ramps_has_one_coefficient():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    summands = [(None, 3), ((0, -1, 1, 0, 1), 2), ((1, 0, np.inf, 1, 4), -1)]
    feature = 3 + 2 * X[:, 0].clip(-1, 1) - (X[:, 1].clip(0) - 1) / 4
    groups, priors = [(None, [(summands, None, 0)])], [(0.5, False, False)]
    intercept, found = _core.fit_linear(sample_of(X, y).data, groups, priors, 1)
    assert_allclose(found[0], feature @ (y - intercept) / (feature @ feature + 2))


def test_a_learnt_prior_maximizes_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 80))
    y = X @ rng.normal(0, 0.1, 80) + rng.normal(size=150)
    expected, sample = BayesianRidge().fit(X, y).coef_, sample_of(X, y)
    assert np.linalg.norm(ridge(sample, 1, learnt=True) - expected) < 0.1 * np.linalg.norm(expected)
    assert np.linalg.norm(ridge(sample, 1) - expected) > 0.5 * np.linalg.norm(expected)


def test_slopes_within_levels_are_those_of_the_dense_design():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=900), "level": pd.Categorical(np.arange(900) % 60)})
    levels = np.eye(60)[X.level.cat.codes]
    y = X.x.to_numpy() * (1 + levels @ rng.normal(size=60)) + rng.normal(size=900)
    sample = condex.Regressor()._read(open_table(X), Given(X, y), None, None)[0]
    slope = (unit_ramp(0), None, 1)
    groups = [(None, [INTERCEPT, slope]), (1, [slope])]
    found = _core.fit_linear(sample.data, groups, [(1e9, False, False), (0.2, False, False)], 1)[1]
    design = np.column_stack([X.x, levels * X.x.to_numpy()[:, None]])
    assert_allclose(found[1:, 0], Ridge(5).fit(design, y).coef_, atol=0.02)


class Pair(Team):
    """One of two threads."""

    has_others = True

    def __init__(self, rank, board, barrier):
        self.rank, self.board, self.barrier = rank, board, barrier

    def share(self, item):
        self.board[self.rank] = item
        self.barrier.wait()
        items = list(self.board)
        self.barrier.wait()
        return items

    def sum(self, values):
        return np.add(*self.share(values))


@pytest.mark.parametrize("name", ["squared_error", "huber", "poisson"])
def test_a_team_gets_the_coefficients_of_one_process(name):
    rng, loss = np.random.default_rng(0), _core.Objective.regression(name)
    X = np.column_stack([rng.normal(size=700), np.arange(700) // 70])
    y = rng.poisson(np.exp(X[:, 0] * X[:, 1] / 20)).astype(float)
    schema = _core.Schema(_core.Table.dense(X), [], [1])
    slope, board, barrier = (unit_ramp(0), None, 1), [None, None], Barrier(2, timeout=30)

    def solve(table, targets):
        data = _core.Dataset(table, schema, loss, targets, None, None)
        groups = [(None, [INTERCEPT]), (1, [slope])]
        return _core.fit_linear(data, groups, [(1e5, False, False), (0.2, True, True)], 1)[1]

    def member(rank):
        rows, team = [slice(250), slice(250, None)][rank], _core.Team(Pair(rank, board, barrier))
        return solve(_core.shared_table([_core.Table.dense(X[rows])], team, [rank], 2), y[rows])

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(member, range(2))
    assert first.tobytes() == second.tobytes()
    assert_allclose(first, solve(_core.Table.dense(X), y), atol=1e-6)


def additive(rows, seed):
    rng = np.random.default_rng(seed)
    shop, colour = rng.integers(100, size=rows), rng.integers(3, size=rows)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=["curved", "gappy", "idle"])
    truth = np.abs(X.curved) - 1 + np.sin(shop) + colour / 2 + X.gappy * (X.index % 5 > 0) / 2
    X["gappy"] = X.gappy.where(X.index % 5 > 0)
    return X.assign(shop=[f"s{k}" for k in shop], colour=pd.Categorical(colour)), truth.to_numpy()


@pytest.mark.parametrize(
    ("options", "shift"),
    [
        ({}, 0),
        ({"loss": "huber"}, 0),
        ({"loss": "absolute_error"}, 0),
        ({"loss": "quantile", "quantile": 0.9}, 0.5 * 1.2816),
    ],
)
def test_curves_and_levels_are_recovered(options, shift):
    (X, truth), (X_new, expected) = additive(3000, 0), additive(500, 1)
    y = truth + np.random.default_rng(2).normal(0, 0.5, 3000)
    if options:
        y[::300] = -1e6
    model = fitted(condex.Regressor(**options), X, y)
    assert np.sqrt(np.mean((model.predict(X_new) - expected - shift) ** 2)) < 0.2


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_log_link_takes_offsets(loss):
    (X, truth), (X_new, expected) = additive(3000, 0), additive(500, 1)
    offset = np.random.default_rng(1).normal(size=3000)
    y = np.random.default_rng(2).gamma(8, np.exp(truth + offset) / 8)
    model = fitted(condex.Regressor(loss=loss), X, y, offset=offset)
    assert np.std(np.log(model.predict(X_new, offset=0)) - expected) < 0.2


def test_several_classes_get_their_probabilities():
    def probabilities(truth):
        odds = np.exp(truth[:, None] * [-1, 0, 1])
        return odds / odds.sum(axis=1, keepdims=True)

    (X, truth), (X_new, expected) = additive(6000, 0), additive(500, 1)
    y = np.random.default_rng(2).multinomial(1, probabilities(truth)).argmax(axis=1)
    model = fitted(condex.Classifier(), X, y)
    assert np.abs(model.predict_proba(X_new) - probabilities(expected)).mean() < 0.05


def test_units_and_threads_change_nothing():
    X, truth = additive(20_000, 0)
    y = truth + np.random.default_rng(2).normal(size=len(X))
    one, two = (fitted(condex.Regressor(n_jobs=jobs), X, y) for jobs in (1, 2))
    assert one.to_bytes() == two.to_bytes()
    scaled = X.assign(curved=1e12 * X.curved + 1e13)
    found = fitted(condex.Regressor(), scaled, 1e-20 * y).predict(scaled)
    assert_allclose(1e20 * found, one.predict(X), atol=1e-6)


def test_it_is_level_beyond_its_data_and_keeps_constraints():
    X, truth = additive(1000, 0)
    model = fitted(condex.Regressor(), X, truth, monotone=(1, -1, 0, 0, 0))
    grid = X.iloc[[1] * 43].reset_index(drop=True)
    values = [-np.inf, *np.linspace(-4, 4, 41), np.inf]
    along = {name: model.predict(grid.assign(**{name: values})) for name in list(X)[:3]}
    assert (np.diff(along["curved"]) >= 0).all()
    assert (np.diff(along["gappy"]) <= 0).all()
    assert np.ptp(along["idle"][:10]) == np.ptp(along["idle"][-10:]) == 0
