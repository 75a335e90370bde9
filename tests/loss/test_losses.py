import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber, softmax
from sklearn import metrics

from condex._core import Loss

rng = np.random.default_rng(0)
POSITIVE, SCORES = rng.gamma(2, size=50), rng.normal(size=(50, 3))
CLASSES = np.arange(50.0) % 3

SMOOTH = {
    "squared": (Loss.regression("squared_error"), POSITIVE),
    "huber": (Loss.regression("huber", width=0.7), POSITIVE),
    "absolute": (Loss.regression("absolute_error", width=0.3), POSITIVE),
    "quantile": (Loss.regression("quantile", quantile=0.8, width=0.3), POSITIVE),
    "poisson": (Loss.regression("poisson"), POSITIVE.round()),
    "gamma": (Loss.regression("gamma"), POSITIVE),
    "tweedie": (Loss.regression("tweedie", tweedie_power=1.3), POSITIVE.round()),
    "logistic": (Loss.classification("log_loss", 2), CLASSES % 2),
    "softmax": (Loss.classification("log_loss", 3), CLASSES),
    "hinge": (Loss.classification("squared_hinge", 2), CLASSES % 2),
    "hinges": (Loss.classification("squared_hinge", 3), CLASSES),
}


@pytest.mark.parametrize(("loss", "y"), SMOOTH.values(), ids=SMOOTH)
def test_derivatives_match_finite_differences(loss, y):
    scores = SCORES[:, : loss.outputs]
    _, gradients, curvatures = loss.evaluate(y, scores)
    for output, step in enumerate(1e-6 * np.eye(loss.outputs)):
        above, below = loss.evaluate(y, scores + step), loss.evaluate(y, scores - step)
        assert_allclose(gradients[:, output], (above[0] - below[0]) / 2e-6, atol=1e-6)
        assert_allclose(curvatures[:, output], (above[1] - below[1])[:, output] / 2e-6, atol=1e-6)


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_tweedie_losses_are_half_of_scikit_learns_deviance(power):
    values = Loss.regression("tweedie", tweedie_power=power).evaluate(POSITIVE, SCORES[:, 0])[0]
    deviance = metrics.mean_tweedie_deviance(POSITIVE, np.exp(SCORES[:, 0]), power=power)
    assert_allclose(values.mean(), deviance / 2)


def test_the_other_losses_match_their_definitions():
    f = SCORES[:, 0]
    assert_allclose(SMOOTH["huber"][0].evaluate(POSITIVE, f)[0], huber(0.7, f - POSITIVE))
    assert_allclose(Loss.regression("absolute_error").evaluate(POSITIVE, f)[0], abs(f - POSITIVE))
    pinball = Loss.regression("quantile", quantile=0.8).evaluate(POSITIVE, f)[0]
    assert_allclose(pinball.mean(), metrics.mean_pinball_loss(POSITIVE, f, alpha=0.8))
    cross_entropy = SMOOTH["softmax"][0].evaluate(CLASSES, SCORES)[0]
    assert_allclose(cross_entropy.mean(), metrics.log_loss(CLASSES, softmax(SCORES, axis=1)))


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_log_losses_stay_finite_at_extreme_scores(name):
    loss, y = SMOOTH[name]
    assert all(
        np.isfinite(part).all() for part in loss.evaluate(y, 1e6 * SCORES[:, : loss.outputs])
    )
