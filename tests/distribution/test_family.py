"""One row's distribution, for chosen parameters, against SciPy and numerical integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import condex
from condex import _core
from samples import head_of, sample_of

ROW = np.zeros((1, 1))
# Shift, spread, zero and one, and then log odds, centre and log width for two more components.
PARAMETERS = [0, -0.7, 0.3, -0.5, -1, 1.5, 0.4, -2, -2, -0.5]
SUPPORTS = {
    "real": ("real", "", -3.2),
    "whole": ("real", "whole", -3.2),
    "positive": ("positive", "", 3.2),
    "amounts": ("positive", "zero", 0.7),
    "negative amounts": ("positive", "zero negated", -0.7),
    "counts": ("positive", "zero whole", 2.3),
    "rare counts": ("positive", "zero whole", 0.02),
    "large counts": ("positive", "zero whole", 400),
    "counts from one": ("positive", "whole", 2.3),
    "negative counts": ("positive", "whole negated", -2.3),
    "shares": ("share", "", 0.3),
    "shares with ends": ("share", "zero one", 0.3),
}


def member(domain, flags, mean, parameters=PARAMETERS):
    """A model whose every row has this distribution."""
    flags = [word in flags for word in ("negated", "whole", "zero", "one")]
    family = _core.Family(_core.Support(getattr(_core.Domain, domain), *flags), False)
    family.components = (len(parameters) - 1) // 3
    family.min_width, family.guard_weight = 1e-12, 1e-15
    if domain != "real":
        family.min_rate, family.max_rate = 0, 1 if domain == "share" else np.inf
    sample = sample_of(ROW, np.zeros(1))
    constant = _core.Model.constant(sample.schema, head_of(sample), [mean])
    calibration = np.linspace(0, 1, 10_001)[1:-1]
    law = family, [], [], np.array(parameters, float), None, calibration
    return condex.Model(_core.with_distribution(constant, sample.data, *law, 1))


@pytest.fixture(params=SUPPORTS.values(), ids=SUPPORTS)
def case(request):
    return member(*request.param), "whole" in request.param[1]


@pytest.mark.parametrize(
    ("domain", "spread", "law"),
    [
        ("real", 2, stats.norm(3, 2)),
        ("positive", np.sqrt(np.expm1(1.5**2)), stats.lognorm(1.5, scale=3 / np.exp(1.5**2 / 2))),
    ],
)
def test_one_component_is_a_normal_or_a_lognormal(domain, spread, law):
    model = member(domain, "", 3, [0, np.log(spread), 0, 0])
    levels = np.array([1e-12, 1e-3, 0.3, 0.5, 0.9, 1 - 1e-9])
    values = law.ppf(levels)
    assert_allclose(model.quantile(ROW, levels)[0], values, rtol=1e-9)
    assert_allclose(model.cdf(ROW, values)[0], levels, rtol=1e-9)
    assert_allclose(model.log_density(ROW, [values])[0], law.logpdf(values), rtol=1e-9)
    assert_allclose(model.variance(ROW), law.var(), rtol=1e-8)


def test_its_own_mean_is_the_prediction(case):
    model, _ = case
    assert_allclose(model.expect(lambda y: y, ROW), model.predict(ROW), rtol=1e-8)


def test_a_quantile_is_the_first_value_at_which_the_cdf_reaches_its_level(case):
    model, _ = case
    levels = np.r_[1e-6, np.linspace(0.003, 0.997, 200), 1 - 1e-6]
    values = model.quantile(ROW, levels)[0]
    assert (np.diff(values) >= 0).all()
    assert (model.cdf(ROW, values) >= levels - 1e-9).all()
    assert (model.cdf(ROW, values - 1e-9 * (1e-9 + np.abs(values))) <= levels + 1e-9).all()


def test_the_density_adds_up_to_the_cdf(case):
    model, whole = case
    if whole:
        values = np.arange(-40.0, 3000)
        sums = np.exp(model.log_density(ROW, [values])[0]).cumsum()
        assert_allclose(sums + model.cdf(ROW, -41), model.cdf(ROW, values)[0], atol=2e-5)
        assert model.log_density(ROW, 1.5) < np.log(1e-12)
    else:
        low, high = np.sign(model.predict(ROW)) * [0.05, 0.9]
        area = integrate.quad(lambda y: np.exp(model.log_density(ROW, y)[0]), low, high)[0]
        assert_allclose(area, np.diff(model.cdf(ROW, [low, high])), rtol=1e-6)


def test_a_mass_at_zero_is_a_jump_of_the_cdf():
    for name in ("amounts", "negative amounts", "shares with ends"):
        model = member(*SUPPORTS[name])
        jump = np.diff(model.cdf(ROW, [-1e-300, 0]))[0]
        assert jump > 0.1
        assert_allclose(np.exp(model.log_density(ROW, 0)), jump)
        assert_allclose(model.expect(lambda y: y == 0, ROW), jump)


def test_draws_and_expectations_follow_the_cdf(case):
    model, _ = case
    draws = model.sample(ROW, 10_000, random_state=0)[0]
    for value in np.quantile(draws, [0.1, 0.5, 0.9], method="lower"):
        assert_allclose(np.mean(draws <= value), model.cdf(ROW, value), atol=0.02)
        chance = model.expect(lambda y: y <= value, ROW)  # noqa: B023
        assert_allclose(chance, model.cdf(ROW, value), atol=0.007)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_an_interval_holds_its_coverage_and_no_more_than_it_must(case, coverage):
    model, whole = case
    low, high = model.interval(ROW, coverage)[0]
    step = 1 if whole else 1e-3 * (high - low)

    def held(low, high):
        return np.diff(model.cdf(ROW, [low - 1e-12, high]))[0, 0]

    assert held(low, high) > coverage - 1e-6
    assert low == high or held(low + step, high) < coverage or held(low, high - step) < coverage


def test_the_log_density_is_finite_however_far_out_and_on_either_side(case):
    model, _ = case
    assert np.isfinite(model.log_density(ROW, [[-1e200, -1e6, -0.5, 0, 0.5, 1, 1e6, 1e200]])).all()
    assert (model.log_density(ROW, [[-np.inf, np.inf]]) == -np.inf).all()


def test_the_other_sign_has_a_density_that_no_other_answer_feels():
    model = member(*SUPPORTS["positive"])
    area = integrate.quad(lambda y: 1e12 * np.exp(model.log_density(ROW, y)[0]), -np.inf, 0)[0]
    assert 0 < area < 1
    assert (np.diff(model.log_density(ROW, [[-100, -1, -0.01]])) > 0).all()
    assert np.isfinite(model.expect(np.log, ROW))
