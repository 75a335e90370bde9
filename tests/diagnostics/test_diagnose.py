"""`diagnose` on models whose faults are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import condex
from condex import _core, diagnose
from samples import REGRESSORS, every_classifier, every_regressor, shop, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Its residuals are y itself.
ZERO = SimpleNamespace(predict=lambda X: np.zeros(X.shape[0]))


def noisy_frame(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=["a", "b", "gappy"])
    frame["gappy"] = frame["gappy"].mask(rng.random(rows) < 0.1)
    frame["city"] = rng.choice(["Oslo", "Lima", "Pune", "Cork"], rows)
    return frame, rng.standard_normal(rows)


def test_negative_predictions_of_amounts_are_pointed_out():
    X, y, _ = smooth()
    for amounts, expected in ((np.maximum(y - np.median(y), 0) ** 2, True), (y, False)):
        advice = diagnose(LinearRegression().fit(X, amounts), X, amounts).advice
        assert any("loss='tweedie'" in line for line in advice) == expected


def test_regression_errors_match_scikit_learns():
    X, y, _ = smooth()
    model = LinearRegression().fit(X, y)
    predicted = model.predict(X)
    assert diagnose(model, X, y).overall.metrics == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "max_error": metrics.max_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    )


@pytest.mark.parametrize("cuts", [[0.4], [0, 0.8]])
def test_classification_errors_match_scikit_learns(cuts):
    X, y, _ = smooth()
    labels = np.array(["low", "mid", "top"])[np.digitize(y, cuts)]
    model = LogisticRegression().fit(X, labels)
    found, chances = diagnose(model, X, labels).overall.metrics, model.predict_proba(X)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(labels, chances))
    assert found["error_rate"] == pytest.approx(1 - model.score(X, labels))
    if len(cuts) == 1:
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances[:, 1]))


def test_a_classifier_without_probabilities_is_judged_by_its_labels():
    X, y, _ = smooth()
    hinge = condex.BoostingClassifier(loss="squared_hinge").fit(X, y > 0.4).model_
    for model in (LinearSVC().fit(X, y > 0.4), hinge):
        expected = np.mean(model.predict(X) != (y > 0.4))
        assert diagnose(model, X, y > 0.4).overall.metrics == {"error_rate": expected}


def test_regions_are_masks_or_functions_and_show_their_bias():
    frame, y = noisy_frame()
    hot = frame["a"] > 0.8
    y -= hot.to_numpy()
    regions = {"hot": lambda X: X["a"] > 0.8, "cold": frame["a"] < 0, "none": frame["a"] > 2}
    report = diagnose(ZERO, frame, y, regions)
    found = report.regions["hot"]
    assert (found.rows, found.bias) == (hot.sum(), pytest.approx(y[hot].mean()))
    assert found.bias_error == pytest.approx(y[hot].std() / np.sqrt(hot.sum()), rel=0.05)
    assert [region.biased for region in report.regions.values()] == [True, False, False]
    assert any("too high" in line and "'hot'" in line for line in report.advice)
    assert "none" in str(report)


@pytest.mark.parametrize(("slope", "verdict"), [(0, "good"), (0.13, "watch"), (-0.3, "flag")])
def test_correlations_are_judged_by_size(slope, verdict):
    frame, y = noisy_frame(rows=20_000)
    y += slope * frame["a"].to_numpy()
    check = diagnose(ZERO, frame, y).features["a"]
    assert check.correlation == pytest.approx(np.corrcoef(frame["a"], y)[0, 1])
    assert check.correlation_verdict == verdict


def test_a_correlation_that_few_rows_explain_is_not_flagged():
    frame, y = noisy_frame(rows=30)
    checks = diagnose(ZERO, frame, y).features.values()
    assert max(abs(check.correlation or 0) for check in checks) > 0.1
    assert {check.verdict for check in checks} <= {"good", "noise"}


def test_binned_means_catch_curves_levels_and_gaps():
    frame, y = noisy_frame()
    y += (frame["a"] ** 2 + 0.5 * (frame["city"] == "Lima") + frame["gappy"].isna()).to_numpy()
    checks = diagnose(ZERO, frame, y).features
    assert {name for name in checks if checks[name].pattern_verdict == "flag"} == {*frame} - {"b"}
    assert checks["a"].correlation_verdict == "good"
    bins = checks["city"].bins
    expected = pd.Series(y).groupby(frame["city"]).mean().to_dict()
    assert dict(zip(bins.labels, bins.means, strict=True)) == pytest.approx(expected)


def test_the_output_at_fault_is_named():
    frame, y = noisy_frame()
    model = SimpleNamespace(predict=lambda X: np.zeros((len(X), 2)))
    check = diagnose(model, frame, np.c_[1e6 * y, y + frame["b"]]).features["b"]
    assert (check.output, check.verdict) == ("output 1", "flag")


@pytest.mark.parametrize(
    ("inside", "words"),
    [
        (lambda X: X["a"].between(0.2, 0.3), ["< a <="]),
        (lambda X: (X["b"] > 0.5) & (X["city"] == "Pune"), ["b > 0.", "city is Pune"]),
        (lambda X: X["gappy"].isna(), ["gappy is missing"]),
    ],
)
def test_the_worst_region_is_found(inside, words):
    frame, y = noisy_frame()
    truth = inside(frame).to_numpy()
    worst = diagnose(ZERO, frame, y * np.where(truth, 4, 1)).worst_region
    assert all(word in worst.name for word in words), worst.name
    assert (worst.mask & truth).sum() > 0.7 * (worst.mask | truth).sum()


def test_the_worst_regions_name_selects_exactly_its_rows():
    frame, y = noisy_frame()
    worst = diagnose(ZERO, frame, y + 4 * frame.eval("0 < a < 0.4 and b < -0.3")).worst_region
    np.testing.assert_array_equal(frame.eval(worst.name), worst.mask)
    assert worst.biased


@pytest.mark.parametrize("noise", ["normal", "skewed", "heavy", "rare class"])
def test_pure_noise_seldom_raises_an_alarm(noise):
    rare = SimpleNamespace(
        classes_=[False, True], predict=None, predict_proba=lambda X: [[0.97, 0.03]] * len(X)
    )
    regions = features = 0
    for seed in range(100):
        frame, y = noisy_frame(rows=(60, 600)[seed % 2], seed=seed)
        heavy = np.random.default_rng([1, seed]).standard_t(2, len(y))
        y = {"normal": y, "skewed": np.exp(y) - np.exp(0.5), "heavy": heavy}.get(noise, y > 1.88)
        report = diagnose(rare if y.dtype == bool else ZERO, frame, y)
        regions += report.worst_region is not None
        features += any(check.verdict == "flag" for check in report.features.values())
    assert regions <= 2
    assert features <= 4


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_every_frame_library_gives_the_same_report_with_dates_as_dates(convert):
    frame, y = noisy_frame(rows=1000)
    frame["day"] = pd.date_range("2020-01-01", periods=1000)
    y[700:] *= 4
    report = diagnose(ZERO, convert(frame), y)
    assert report.worst_region.name.startswith("day > 2021-1")
    assert str(report) == str(diagnose(ZERO, frame, y))


def test_sparse_tables_infinities_and_extreme_units_change_no_verdict():
    X, y, _ = smooth()
    expected = diagnose(ZERO, X, y)
    assert str(diagnose(ZERO, scipy.sparse.csr_array(X), y)) == str(expected)
    X[0] = np.inf
    for unit in (1e-200, 1e200):
        report = diagnose(ZERO, unit * X, unit * y)
        assert report.overall.metrics["rmse"] / unit == pytest.approx(np.sqrt(np.mean(y**2)))
        for name, check in expected.features.items():
            assert report.features[name].verdict == check.verdict


def test_an_exact_fit_has_no_findings():
    X, _, _ = smooth()
    X[:, 1], X[:, 2] = 7, np.nan
    for y in (X[:, 0] * 0.1 * 3, X[:, 0] * 0.3):
        report = diagnose(SimpleNamespace(predict=lambda X: 0.3 * X[:, 0]), X, y)
        assert len(report.advice) == 1
        assert report.advice[0].startswith("Nothing stands out")


@every_regressor
def test_an_estimator_and_its_model_agree_and_take_an_offset(make):
    frame, y = shop()
    estimator = make().fit(frame, y + 100, offset=100)
    reports = [diagnose(m, frame, y + 100, offset=100) for m in (estimator, estimator.model_)]
    assert reports[0].overall == reports[1].overall
    assert reports[0].overall.metrics["rmse"] < 0.5


@every_classifier
def test_our_classifiers_are_diagnosed(make):
    frame, y = shop()
    labels = np.where(y > 5, "dear", "cheap")
    report = diagnose(make().fit(frame, labels).model_, frame, labels)
    assert report.overall.output == "class 'dear'"
    assert report.overall.metrics["auc"] > 0.95


def test_coverage_measures_the_distance_to_landmarks_in_any_model_with_a_kernel_term():
    X, y, _ = smooth()
    kernel = condex.KernelRegressor(n_landmarks=40, length_scale=1.5).fit(X, y)
    assert not diagnose(kernel, X, y).kernels[0].poorly_covered
    cores = [REGRESSORS["boosting"]().fit(X, y).model_._core, kernel.model_._core]
    blend = condex.Model(_core.Model.combine(cores, [0.5, 0.5], cores[0].head))
    X[:60, 0] += 10
    report = diagnose(blend, X, y)
    (check,) = report.kernels
    gaps = np.linalg.norm((X[:, None] - kernel.landmarks_) / kernel.length_scale_, axis=2)
    assert check.median_distance == pytest.approx(np.median(gaps.min(axis=1)))
    np.testing.assert_array_equal(check.uncovered.mask, np.arange(300) < 60)
    spreads = [check.spreads[f"column {j}"] for j in range(3)]
    np.testing.assert_allclose(spreads, X.std(axis=0) / kernel.length_scale_)
    assert "20% of rows are far from any landmark" in report.advice[0]


def test_bad_scaling_is_named():
    X, y, _ = smooth(rows=1000)
    X[:, 1] *= 1e4
    raw = condex.KernelRegressor(n_landmarks=40, standardize=False, length_scale="median")
    assert "column 0" in diagnose(raw.fit(X, y), X, y).kernels[0].drowned
    narrow = condex.KernelRegressor(n_landmarks=40, length_scale=0.01)
    assert diagnose(narrow.fit(X, y), X, y).kernels[0].too_narrow
    (sound,) = diagnose(REGRESSORS["kernel"]().fit(X, y), X, y).kernels
    assert not sound.drowned
    assert not sound.too_narrow


def test_an_unfinished_solve_is_reported():
    X, y, _ = smooth()
    with pytest.warns(ConvergenceWarning):
        estimator = condex.KernelClassifier(n_landmarks=30, penalty=1e-6, max_iter=1).fit(X, y > 0)
    report = diagnose(estimator, X, y > 0)
    assert (report.convergence.converged, report.convergence.steps) == (False, 1)
    assert "max_iter" in report.advice[0]


def test_a_column_of_unseen_labels_is_named():
    frame, y = shop()
    model = condex.BoostingRegressor().fit(frame, y)
    assert diagnose(model, frame, y).unseen == []
    with pytest.warns(UserWarning, match="most rows"):
        report = diagnose(model, frame[["city", "size"]].replace({"a": "x", "b": "x"}), y)
    assert report.unseen == [("city", pytest.approx(np.mean(frame["city"] != "c")), "'x'")]
    assert "labels in city are unseen" in report.advice[0]


def test_names_and_labels_stay_text():
    frame, y = noisy_frame()
    y += 3 * (frame["city"] == "Lima").to_numpy()
    frame = frame.replace("Lima", "<i>Lima").rename(columns={"city": "<script>\x1b"})
    report = diagnose(ZERO, frame, y, {"<img src=x>": y > 0})
    html = report._repr_html_()
    for tag in ("i", "script", "img"):
        assert f"<{tag}" not in html
        assert f"&lt;{tag}" in html
    assert "<script>\\x1b is <i>Lima" in str(report)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"model": "forest"}, TypeError, "fitted model with a predict"),
        ({"model": condex.KernelRegressor()}, NotFittedError, "not fitted"),
        ({"model": SimpleNamespace(predict=lambda X: [1])}, ValueError, "predicts shape"),
        ({"model": SimpleNamespace(predict=lambda X: [np.nan] * 3)}, ValueError, "contains NaN"),
        ({"model": SimpleNamespace(predict=None, classes_=[1, 2])}, ValueError, "the label 3"),
        ({"X": np.zeros((0, 2))}, ValueError, "at least 2 rows"),
        ({"X": np.zeros(3)}, ValueError, "rows and columns"),
        ({"y": [1, 2]}, ValueError, "X has 3 rows"),
        ({"y": [1, None, 2]}, ValueError, "y contains NaN"),
        ({"y": ["a", "b", "c"]}, ValueError, "y must be numbers"),
        ({"regions": [[True] * 3]}, TypeError, "must be a dict"),
        ({"regions": {"r": [0, 1, 2]}}, ValueError, "region 'r' must be True or False"),
        ({"regions": {"r": lambda X: X > 0}}, ValueError, "region 'r' has shape"),
    ],
)
def test_bad_input_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        diagnose(**{"model": ZERO, "X": np.eye(3), "y": [1, 2, 3]} | change)


def test_an_ordered_categorys_bins_keep_its_order():
    ranks = np.arange(90) % 3
    sizes = ["small", "medium", "large"]
    X = pd.DataFrame({"size": pd.Categorical.from_codes(ranks, sizes, ordered=True)})
    bins = diagnose(DummyRegressor().fit(X, ranks), X, ranks).features["size"].bins
    assert bins.labels == sizes
    assert bins.means == pytest.approx([-1, 0, 1])
