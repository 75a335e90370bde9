"""Integrated gradients against a closed form, and against differences of predictions."""

import numpy as np
import pytest
from scipy.special import erf

import condex
from samples import shop, smooth


def rbf_integrated_gradients(point, landmarks, coefficients):
    """Of Σ β exp(-‖p - z‖² / 2), from the origin."""
    length = np.linalg.norm(point)
    along = landmarks @ point / length
    squares = np.square(landmarks).sum(axis=1)
    ends = erf((length - along) / np.sqrt(2)) + erf(along / np.sqrt(2))
    mean = np.exp((along**2 - squares) / 2) * np.sqrt(np.pi / 2) * ends / length
    rise = np.exp(-np.square(point - landmarks).sum(axis=1) / 2) - np.exp(-squares / 2)
    first_moment = (along * mean - rise / length) / length
    return point * (coefficients @ (mean[:, None] * landmarks - first_moment[:, None] * point))


def test_rbf_matches_its_closed_form_and_features_return_to_their_columns():
    frame, y = shop()
    frame.loc[::9, "size"] = np.nan
    estimator = condex.KernelRegressor(
        kernel="rbf", length_scale=0.8, n_landmarks=30, penalty=1e-4, precision="float64"
    ).fit(frame, y)
    size = frame["size"]
    centre = np.r_[size.mean(), 0, estimator.landmarks_[:, 2:].mean(axis=0)]
    features = np.c_[size.fillna(size.mean()), size.isna(), frame[["city"]].to_numpy() == [*"abc"]]
    features[1, 0] = frame.loc[1, "size"] = 25  # Far beyond the landmarks.
    landmarks = (estimator.landmarks_ - centre) / estimator.length_scale_
    points = (features[:20].astype(float) - centre) / estimator.length_scale_
    by_feature = [rbf_integrated_gradients(p, landmarks, estimator.coef_) for p in points]
    expected = np.add.reduceat(by_feature, [0, 2], axis=1)
    np.testing.assert_allclose(estimator.model_.explain(frame[:20])[:, :2], expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["matern12", "matern32", "matern52", "rbf"])
def test_a_learnt_metric_matches_fine_numerical_integration(kernel):
    X, y, _ = smooth(rows=600)
    y = np.c_[y + np.sin(3 * (X[:, 0] - X[:, 1])), X[:, 1] * X[:, 2]]
    estimator = condex.KernelRegressor(kernel=kernel, n_landmarks=60, precision="float64")
    model, centre = estimator.fit(X, y).model_, X.mean(axis=0)
    t, step = (np.arange(4000)[:, None] + 0.5) / 4000, 1e-5
    for row, contributions in zip(X[:5], model.explain(X[:5]), strict=True):
        path = centre + t * (row - centre)
        rises = [model.predict(path + h) - model.predict(path - h) for h in step * np.eye(3)]
        expected = (row - centre)[:, None] * np.mean(rises, axis=1) / (2 * step)
        np.testing.assert_allclose(contributions[:3], expected, atol=2e-3 * abs(expected).max())
        np.testing.assert_allclose(contributions[3], model.predict([centre])[0], atol=1e-7)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("kernel", ["matern12", "matern32"])
def test_contributions_sum_to_the_score_at_the_centre_on_landmarks_and_far_away(kernel, precision):
    X, y, _ = smooth()
    estimator = condex.KernelRegressor(kernel=kernel, n_landmarks=40, precision=precision).fit(X, y)
    rows = np.vstack([X[:50], X.mean(axis=0), estimator.landmarks_, 1e6 * X[:3], 1e300 * X[:3]])
    totals = estimator.model_.explain(rows).sum(axis=1)
    np.testing.assert_allclose(totals, estimator.predict(rows), atol=1e-9)


def test_a_levels_contribution_is_measured_from_the_average_level():
    frame, y = shop(rows=600)
    model = condex.KernelRegressor(n_landmarks=90).fit(frame, y).model_
    contributions = model.explain(frame)
    np.testing.assert_allclose(contributions.sum(axis=1), model.predict(frame), atol=1e-9)
    by_city = [contributions[frame["city"] == city, 1].mean() for city in "abc"]
    np.testing.assert_allclose(by_city, [-5, 0, 5], atol=1)


def test_an_unclamped_infinity_is_refused_by_column():
    X, y, _ = smooth()
    model = condex.KernelRegressor(n_landmarks=20, length_scale=1).fit(X, y).model_
    with pytest.raises(ValueError, match="column 1 contains infinity"):
        model.explain([[0, np.inf, 0]])
