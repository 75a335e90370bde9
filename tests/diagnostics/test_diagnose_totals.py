"""`diagnose` with weights and exposures, and on totals and constants."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import condex
from condex import diagnose
from samples import claims, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def predicting(values):
    return SimpleNamespace(predict=lambda X: values)


def is_quiet(report):
    return any("Nothing stands out" in line for line in report.advice)


def test_weighted_errors_match_scikit_learns():
    X, y, _ = smooth()
    weights = np.random.default_rng(0).exponential(size=len(y))
    model, given = LinearRegression().fit(X, y), {"sample_weight": weights}
    report = diagnose(model, X, y, **given)
    assert report.overall.metrics["r2"] == pytest.approx(model.score(X, y, weights))
    assert report.skill.share == pytest.approx(model.score(X, y, weights))
    mae = metrics.mean_absolute_error(y, model.predict(X), **given)
    assert report.overall.metrics["mae"] == pytest.approx(mae)

    labels = y > 0.4
    chances = (model := LogisticRegression().fit(X.round(), labels)).predict_proba(X.round())[:, 1]
    report = diagnose(model, X.round(), labels, **given)
    assert report.overall.metrics == pytest.approx(
        {
            "log_loss": metrics.log_loss(labels, chances, **given),
            "brier": metrics.brier_score_loss(labels, chances, **given),
            "error_rate": 1 - model.score(X.round(), labels, weights),
            "auc": metrics.roc_auc_score(labels, chances, **given),
        }
    )
    assert report.skill.share == pytest.approx(metrics.d2_log_loss_score(labels, chances, **given))


def test_weights_act_on_means_as_repeats_do_and_zero_hides_a_row():
    X, y, mean = smooth(400)
    X, counts = X.round(0), np.arange(400) % 4
    y = np.where(counts == 0, 1e9, y + X[:, 0])
    weighted = diagnose(predicting(mean), X, y, sample_weight=7 * counts)
    repeated = diagnose(predicting(mean.repeat(counts)), X.repeat(counts, 0), y.repeat(counts))
    assert weighted.overall.rows == 300
    assert weighted.overall.metrics == pytest.approx(repeated.overall.metrics)
    assert weighted.overall.bias == pytest.approx(repeated.overall.bias)
    for name, check in repeated.features.items():
        assert weighted.features[name].correlation == pytest.approx(check.correlation)
        assert weighted.features[name].bins.means == pytest.approx(check.bins.means)


def test_standard_errors_allow_for_uneven_weights():
    X, rng = smooth(300, 1)[0], np.random.default_rng(0)
    weights = rng.lognormal(0, 1, 300)
    zero = predicting(np.zeros(300))
    reports = [diagnose(zero, X, rng.normal(size=300), sample_weight=weights) for _ in range(40)]
    true_error = np.linalg.norm(weights) / weights.sum()
    assert np.mean([r.overall.bias_error for r in reports]) == pytest.approx(true_error, rel=0.1)
    assert sum(r.features["column 0"].verdict == "flag" for r in reports) <= 1


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_the_deviance_is_the_models_own(loss, power):
    X, y, _ = claims(500)
    y = y + (power == 2)
    model = condex.BoostingRegressor(loss, exposure="years", n_estimators=5).fit(X, y)
    predicted, given = model.predict(X), {"sample_weight": X["age"]}
    report = diagnose(model, X, y, **given)
    deviance = metrics.mean_tweedie_deviance(y, predicted, power=power, **given)
    assert report.overall.metrics["deviance"] == pytest.approx(deviance)
    assert report.overall.actual_over_expected == pytest.approx(
        y @ X["age"] / (predicted @ X["age"])
    )
    constant = X["years"] * (y @ X["age"]) / (X["years"] @ X["age"])
    null = metrics.mean_tweedie_deviance(y, constant, power=power, **given)
    assert report.skill.share == pytest.approx(1 - deviance / null)
    again = diagnose(model.model_, X, y, exposure="years", tweedie_power=power, **given)
    assert again.overall == report.overall


def test_an_exposure_multiplies_another_librarys_rates():
    X, y, mean = claims(3000)
    rates = predicting(mean / X["years"])
    X.loc[0, "years"] = y[0] = mean[0] = 0
    for exposure in ("years", X["years"]):
        report = diagnose(rates, X, y, exposure=exposure)
        assert report.overall.actual_over_expected == pytest.approx(y.sum() / mean.sum())
        deviance = metrics.mean_poisson_deviance(y[1:], mean[1:]) * 2999 / 3000
        assert report.overall.metrics["deviance"] == pytest.approx(deviance)
        assert not report.overall.biased


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_a_missed_total_is_reported_however_noisy_the_claims(rows, factor):
    X, _, mean = claims(rows)
    rng = np.random.default_rng(1)
    y = rng.poisson(0.05 * mean) * rng.lognormal(0, 1, rows)
    report = diagnose(predicting(mean * factor * y.sum() / mean.sum()), X, y)
    assert any(f"expected is {1 / factor:.3g}) overall" in line for line in report.advice)
    assert not is_quiet(report)


def test_a_wrong_relativity_is_flagged_where_claims_are_rare():
    X, _, mean = claims(40_000)
    y = np.random.default_rng(1).poisson(0.03 * mean)
    flat = 0.03 * mean * np.where(X["area"] == "city", 0.75, 1.5)
    report = diagnose(predicting(flat), X, y, {"rural": X["area"] == "rural"})
    assert report.features["area"].pattern < 0.1
    assert report.features["area"].verdict == "flag"
    assert report.regions["rural"].biased
    assert diagnose(predicting(0.03 * mean), X, y).features["area"].verdict == "good"


def test_a_model_that_is_no_better_than_a_constant_is_told_so():
    X, rng = smooth(1000)[0], np.random.default_rng(1)
    noise = rng.normal(size=1000)
    for model, y in [
        (DummyRegressor(), noise),
        (LinearRegression(), noise),
        (DummyClassifier(), noise > 0),
        (LogisticRegression(), rng.integers(3, size=1000)),
    ]:
        report = diagnose(model.fit(X, y), X, y)
        assert "better than a constant" in report.advice[0]
        assert not is_quiet(report)
    y = X[:, 0] + noise
    assert is_quiet(diagnose(LinearRegression().fit(X, y), X, y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "negative"),
        ({"sample_weight": [0, 0, 0]}, "zero in every row"),
        ({"exposure": [1, np.nan, 1]}, "exposure contains NaN"),
        ({"exposure": "years"}, "not a column"),
        ({"tweedie_power": 0.5}, "must be 0 or from 1 to 2"),
        ({"tweedie_power": 2}, "above zero"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        diagnose(predicting(np.ones(3)), np.eye(3), [0, 1, 2], **change)
