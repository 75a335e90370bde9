import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber, softmax
from sklearn import metrics

from condex._core import Objective

rng = np.random.default_rng(0)
POSITIVE, SCORES = rng.gamma(2, size=50), rng.normal(size=(50, 3))
CLASSES = np.arange(50.0) % 3

SMOOTH = {
    "squared": (Objective.regression("squared_error"), POSITIVE),
    "huber": (Objective.regression("huber", huber_delta=0.7), POSITIVE),
    "absolute": (Objective.regression("absolute_error").with_width(0.3), POSITIVE),
    "quantile": (Objective.regression("quantile", quantile=0.8).with_width(0.3), POSITIVE),
    "poisson": (Objective.regression("poisson"), POSITIVE.round()),
    "gamma": (Objective.regression("gamma"), POSITIVE),
    "tweedie": (Objective.regression("tweedie", tweedie_power=1.3), POSITIVE.round()),
    "logistic": (Objective.classification("log_loss", 2), CLASSES % 2),
    "softmax": (Objective.classification("log_loss", 3), CLASSES),
    "hinge": (Objective.classification("squared_hinge", 2), CLASSES % 2),
    "hinges": (Objective.classification("squared_hinge", 3), CLASSES),
}


@pytest.mark.parametrize(("loss", "y"), SMOOTH.values(), ids=SMOOTH)
def test_derivatives_match_finite_differences(loss, y):
    scores = SCORES[:, : loss.outputs]
    gradients, curvatures = loss.derivatives(y, scores)
    for output, step in enumerate(1e-6 * np.eye(loss.outputs)):
        above, below = scores + step, scores - step
        rise = loss.values(y, above) - loss.values(y, below)
        bend = loss.derivatives(y, above)[0] - loss.derivatives(y, below)[0]
        assert_allclose(gradients[:, output], rise / 2e-6, atol=1e-6)
        assert_allclose(curvatures[:, output], bend[:, output] / 2e-6, atol=1e-6)


@pytest.mark.parametrize(("loss", "y"), SMOOTH.values(), ids=SMOOTH)
def test_the_outputs_losses_add_up_to_the_rows(loss, y):
    scores = SCORES[:, : loss.outputs]
    assert_allclose(loss.values(y, scores, by_output=True).sum(axis=1), loss.values(y, scores))


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_tweedie_losses_are_half_of_scikit_learns_deviance(power):
    values = Objective.regression("tweedie", tweedie_power=power).values(POSITIVE, SCORES[:, 0])
    deviance = metrics.mean_tweedie_deviance(POSITIVE, np.exp(SCORES[:, 0]), power=power)
    assert_allclose(values.mean(), deviance / 2)


def test_the_other_losses_match_their_definitions():
    f = SCORES[:, 0]
    assert_allclose(SMOOTH["huber"][0].values(POSITIVE, f), huber(0.7, f - POSITIVE))
    assert_allclose(Objective.regression("absolute_error").values(POSITIVE, f), abs(f - POSITIVE))
    pinball = Objective.regression("quantile", quantile=0.8).values(POSITIVE, f)
    assert_allclose(pinball.mean(), metrics.mean_pinball_loss(POSITIVE, f, alpha=0.8))
    cross_entropy = SMOOTH["softmax"][0].values(CLASSES, SCORES)
    assert_allclose(cross_entropy.mean(), metrics.log_loss(CLASSES, softmax(SCORES, axis=1)))


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_log_losses_stay_finite_at_extreme_scores(name):
    loss, y = SMOOTH[name]
    scores = 1e6 * SCORES[:, : loss.outputs]
    assert np.isfinite(loss.values(y, scores)).all()
    assert np.isfinite(loss.derivatives(y, scores)).all()
