"""A forest of stumps that each add one gives a number's rank among their thresholds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import condex
from condex import _core
from condex._convert.forest import Node


def counter(thresholds):
    """A missing value goes left at every other threshold."""
    leaves, values = [Node(1), Node(1, left=1)], np.array([[0.0], [1.0]])
    trees = [
        (0, [Node(2, feature=0, left=1, missing_left=i % 2 == 0, threshold=t), *leaves], values)
        for i, t in enumerate(thresholds)
    ]
    return condex.Model(_core.forest_model([], [None], _core.Link.identity, None, [0], [], trees))


@pytest.mark.parametrize("count", [6, 16, 17, 32, 63, 64, 128, 254, 255, 600])
def test_a_batch_is_ranked_exactly(count):
    rng = np.random.default_rng(count)
    thresholds = np.sort([-np.inf, -0.0, 1e300, np.inf, *rng.normal(size=count - 4)])
    model, clear = counter(thresholds), np.r_[rng.normal(size=520), np.nan]
    # One value that float32 cannot tell from a threshold changes how its whole tile is ranked.
    near = [[0.0], [-0.0], [1e-60], [1e300], [1e301], [np.inf], [-np.inf], [-1e300]]
    near += [[np.nextafter(t, side)] for t in thresholds[1::7] for side in (-np.inf, t, np.inf)]
    for extra in [[], *near]:
        x = np.r_[extra, clear]
        expected = np.where(np.isnan(x), count // 2, np.searchsorted(thresholds, x))
        assert_array_equal(model.predict(x[:, None]), expected)
