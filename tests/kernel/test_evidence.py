"""The likelihoods that tune the metric: their values by NumPy, their gradients by differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from condex import _core
from internals import internals

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5, "rbf": np.inf}
rng = np.random.default_rng(0)


def observations(count):
    """Points and two responses in columns, and weights."""
    points, weights = rng.normal(size=(3, count)), rng.uniform(0.5, 2, count)
    responses = np.array([np.sin(points[0]), points[1] * points[2]])
    return points, responses + rng.normal(0, 0.2, (2, count)), weights / weights.mean()


FITTED, HELD_OUT = observations(41), observations(23)
# Some landmarks are fitted points, at a distance of zero.
LANDMARKS = np.column_stack([FITTED[0][:, :4], rng.normal(size=(3, 7))])
MIXINGS = {"scales": np.zeros((0, 0)), "mixed": np.eye(3) + rng.normal(0, 0.3, (3, 3))}
LOG_SCALES, LOG_NOISE = np.array([-0.2, -0.9, 0.1]), np.array(-2.0)

pytestmark = [
    pytest.mark.parametrize("name", ["marginal_likelihood", "held_out_likelihood"]),
    pytest.mark.parametrize("shape", SMOOTHNESS),
    pytest.mark.parametrize("mixing", MIXINGS.values(), ids=MIXINGS),
]


def native(name, shape, *parameters):
    number = int(_core.KernelShape.__members__[shape].value)
    return getattr(internals(), name)(FITTED, HELD_OUT, LANDMARKS, number, *parameters)


def test_values_are_those_of_a_gaussian_process(name, shape, mixing):
    metric = (mixing if mixing.size else np.eye(3)) * np.exp(LOG_SCALES)

    def kernel(points):
        return Matern(nu=SMOOTHNESS[shape])((metric @ points).T, (metric @ LANDMARKS).T)

    def weighted(points, responses, weights):
        return np.sqrt(weights)[:, None] * kernel(points), (np.sqrt(weights) * responses).T

    (K, y), (K_new, y_new) = weighted(*FITTED), weighted(*HELD_OUT)
    prior = np.linalg.solve(kernel(LANDMARKS) + 1e-7 * np.eye(11), K.T) / np.exp(LOG_NOISE)
    covariance = K @ prior + np.eye(len(y))
    dual = np.linalg.solve(covariance, y)
    if name == "marginal_likelihood":
        expected = len(y) * np.log(np.sum(y * dual)) + np.linalg.slogdet(covariance).logabsdet
    else:
        expected = len(y_new) * np.log(np.sum((K_new @ prior @ dual - y_new) ** 2) / len(y_new))
    value = native(name, shape, LOG_SCALES, mixing, LOG_NOISE)[0]
    assert value == pytest.approx(expected / 2, abs=1e-7)


def test_gradients_match_finite_differences(name, shape, mixing):
    parameters = [LOG_SCALES, mixing, LOG_NOISE]
    _, *gradients = native(name, shape, *parameters)

    def value(part, index, step):
        moved = [array.copy() for array in parameters]
        moved[part][index] += step
        return native(name, shape, *moved)[0]

    for part, gradient in enumerate(gradients):
        slopes = [
            (value(part, index, 1e-4) - value(part, index, -1e-4)) / 2e-4
            for index in np.ndindex(parameters[part].shape)
        ]
        assert_allclose(np.ravel(gradient), slopes, rtol=1e-6, atol=1e-6)
