import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

from condex import KernelClassifier, KernelRegressor, Regressor
from condex.bench import friedman, rmse
from samples import smooth


@pytest.mark.parametrize(("rows", "landmarks"), [(600, 200), (20_000, 700)])
def test_the_penalty_is_near_the_best_on_a_grid(rows, landmarks):
    (X, y), (X_test, y_test) = friedman(rows, 6), friedman(5000, 6, seed=1)

    def error(penalty):
        model = KernelRegressor(landmarks=X[:landmarks], length_scale="median", penalty=penalty)
        return rmse(y_test, model.fit(X, y).predict(X_test))

    assert error("auto") < 1.02 * min(map(error, np.logspace(-9, -3, 7)))


def test_the_metric_ignores_features_that_do_not_matter():
    X, y = friedman(1500, 12)
    model = KernelRegressor(n_landmarks=200).fit(X, y)
    assert model.length_scale_[5:].min() > model.length_scale_[:5].max()
    X_test, y_test = friedman(3000, 12, seed=1)
    assert rmse(y_test, model.predict(X_test)) < 1.1


def test_the_metric_finds_a_direction_that_is_no_single_feature():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    mean = np.sin(1.2 * X.sum(axis=1))
    model = KernelRegressor(n_landmarks=300).fit(X[:1500], mean[:1500] + rng.normal(0, 0.1, 1500))
    assert rmse(mean[1500:], model.predict(X[1500:])) < 0.15


def test_smoothness_follows_the_data():
    rng = np.random.default_rng(0)
    X = np.sort(rng.random((400, 1)), axis=0)
    brownian = np.cumsum(rng.normal(size=400) * np.sqrt(np.diff(X[:, 0], prepend=0)))
    analytic = np.sin(25 * X[:, 0]) + rng.normal(0, 0.01, 400)
    assert KernelRegressor(kernel="auto").fit(X, brownian).kernel_ == "matern12"
    assert KernelRegressor(kernel="auto").fit(X, analytic).kernel_ in ("matern52", "rbf")


def test_a_simple_function_gets_fewer_landmarks_than_an_intricate_one():
    rng = np.random.default_rng(0)
    X = rng.random((2500, 2))
    noise = rng.normal(0, 0.05, 2500)
    simple = KernelRegressor().fit(X, X[:, 0] + noise)
    intricate = KernelRegressor().fit(X, np.sin(30 * X[:, 0]) * np.sin(30 * X[:, 1]) + noise)
    assert 2 * len(simple.landmarks_) < len(intricate.landmarks_)


def test_groups_keep_the_model_from_memorizing_them():
    rng = np.random.default_rng(0)
    groups = np.arange(150).repeat(10)
    centres = rng.uniform(-1, 1, (150, 2))
    X = centres[groups] + rng.normal(0, 1e-3, (1500, 2))
    y = X[:, 0] + rng.normal(0, 0.5, 150)[groups] + rng.normal(0, 0.01, 1500)
    new = rng.uniform(-1, 1, (1000, 2))
    model = KernelRegressor(n_landmarks=150, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert rmse(new[:, 0], model.predict(new)) < 0.2


def test_validation_rows_are_never_trained_on():
    """Their targets only choose a penalty and one of two metrics, which they did not shape."""
    (X, y, _), (X_val, _, _) = smooth(), smooth(seed=1)
    scales = set()
    for column in range(3):
        for y_val in (np.sin(3 * X_val[:, column]), -X_val[:, column]):
            model = KernelRegressor(n_landmarks=40).fit(X, y, X_val=X_val, y_val=y_val)
            scales.add(tuple(model.length_scale_))
            again = KernelRegressor(n_landmarks=40, penalty=model.penalty_)
            again.fit(X, y, X_val=X_val, y_val=y_val)
            np.testing.assert_allclose(model.predict(X), again.predict(X), atol=1e-4)
    assert len(scales) <= 2


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_of_skewed_noise(level):
    X, _, mean = smooth(6000, 2)
    y = mean + np.random.default_rng(1).exponential(0.5, 6000)
    predicted = (
        KernelRegressor(loss="quantile", quantile=level, n_landmarks=60).fit(X, y).predict(X)
    )
    assert abs(np.mean(y <= predicted) - level) < 0.02
    assert rmse(mean - 0.5 * np.log1p(-level), predicted) < 0.15  # Seeds give up to 0.11.


@pytest.mark.parametrize("loss", ["log_loss", "squared_hinge"])
def test_rings_are_separated(loss):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    rings = np.array(["inner", "middle", "outer"])[np.digitize(np.hypot(*X.T), [0.8, 1.5])]
    model = KernelClassifier(loss=loss, n_landmarks=60).fit(X[:1000], rings[:1000])
    assert model.score(X[1000:], rings[1000:]) > 0.96
    assert hasattr(model, "predict_proba") == (loss == "log_loss")


def test_kmeans_covers_the_rows_better_than_its_seeds_and_they_better_than_chance():
    X = np.random.default_rng(0).standard_t(3, (3000, 2))

    def inertia(method):
        model = KernelRegressor(landmarks=method, n_landmarks=50, length_scale=1.0, penalty=1.0)
        landmarks = model.fit(X, X[:, 0]).landmarks_
        assert landmarks.shape == (50, 2)
        return np.square(X[:, None] - landmarks).sum(axis=2).min(axis=1).sum()

    assert inertia("kmeans") < inertia("kmeans++") < inertia("uniform")


def test_given_landmarks_come_back_in_input_units_without_repeats():
    X, y, _ = smooth()
    X = 100 * X + 7
    model = KernelRegressor(landmarks=np.vstack([X[:20], X[:5]])).fit(X, y)
    np.testing.assert_allclose(model.landmarks_, X[:20], atol=1e-8)


def test_one_outlying_value_does_not_erase_a_feature():
    X, y, mean = smooth(400)
    spoilt = X.copy()
    spoilt[0, 0] = 1e6
    assert rmse(mean, KernelRegressor(n_landmarks=60).fit(spoilt, y).predict(X)) < 0.06


def test_a_heavy_tailed_output_does_not_drown_another():
    X, y, mean = smooth(400)
    wild = np.exp(2 * np.random.default_rng(1).normal(size=400))
    model = KernelRegressor(n_landmarks=60).fit(X, np.column_stack([y, wild]))
    assert rmse(mean, model.predict(X)[:, 0]) < 0.2


def test_a_log_link_learns_small_means_as_well_as_large():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    log_mean = 4 + 2.5 * X[:, 0] + np.sin(2 * X[:, 1])
    y = rng.gamma(25, np.exp(log_mean) / 25)
    model = KernelRegressor(loss="gamma", n_landmarks=100).fit(X, y)
    assert rmse(log_mean, np.log(model.predict(X))) < 0.1


@pytest.mark.parametrize(
    "factor", [lambda x: x, lambda x: np.cos(3 * x + 0.5)], ids=["odd", "even"]
)
def test_a_weak_interaction_is_found_among_idle_columns(factor):
    rng = np.random.default_rng(5)
    X = rng.uniform(-1, 1, (3000, 20))
    weak = X[:, 2] * factor(X[:, 3])
    weak *= 0.3 / weak.std()
    mean = 4 * X[:, 0] * np.sin(2.3 * X[:, 1]) + weak
    y = mean + rng.normal(0, 0.25, 3000)
    model = Regressor(max_trees=0, n_jobs=1).fit(X[:2000], y[:2000])
    assert np.std(model.predict(X[2000:]) - mean[2000:]) < 0.5 * weak.std()


def test_classes_that_separate_in_training_do_not_get_confident_scores():
    X, y = make_classification(1600, 30, n_informative=15, n_classes=6, random_state=3)
    scores = KernelClassifier(n_jobs=1).fit(X[:600], y[:600]).decision_function(X[600:])
    own, *scaled = (log_loss(y[600:], softmax(scale * scores, 1)) for scale in (1, 0.7, 0.5, 0.3))
    assert own < 1.02 * min(scaled)
