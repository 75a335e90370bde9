"""The plots draw the right numbers, and take users' text literally."""

import sys
from itertools import pairwise
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import condex
from boosting_helpers import classifier, regressor
from condex import plot
from samples import smooth

matplotlib.use("agg")

BAD_MATH = r"$\nonsense{$"
# The mean is the first column, and the interval reaches `coverage` to either side.
BAND = SimpleNamespace(
    predict=lambda X: np.asarray(X)[:, 0],
    interval=lambda X, coverage: np.asarray(X)[:, :1] + [-coverage, coverage],
)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_convergence_draws_the_history():
    X, y, _ = smooth()
    kernel = condex.KernelClassifier(n_landmarks=30).fit(X, y > 0)
    drawn = plot.convergence(kernel).lines[0].get_ydata()
    np.testing.assert_array_equal(drawn[1:], kernel.history_["residual"])
    boosted, ax = condex.BoostingRegressor().fit(X, y), pyplot.subplots()[1]
    assert plot.convergence(boosted, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), boosted.history_["held_out_loss"])
    custom = condex.BoostingRegressor(lambda y, f: (f - y, np.ones_like(f)), scoring="r2")
    drawn = plot.convergence(custom.fit(X, y)).lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, custom.history_["held_out_loss"])


def test_stages_draw_the_chosen_rounds_in_order_of_the_feature():
    X, y, _ = smooth(features=1)
    ordered = np.sort(X, axis=0)
    early, last = plot.stages(regressor().fit(X, y), X, y, rounds=[3, 20]).lines
    np.testing.assert_allclose(
        early.get_ydata(), regressor(n_estimators=3).fit(X, y).predict(ordered)
    )
    np.testing.assert_array_equal(last.get_xdata(), ordered[:, 0])
    model = classifier().fit(X, y > 0)
    drawn = plot.stages(model, X, y > 0).lines[-1].get_ydata()
    np.testing.assert_allclose(drawn, model.predict_proba(ordered)[:, 1])


def test_stages_of_several_columns_are_means_in_bins():
    X, y, _ = smooth()
    X[:, 0] = (3 * X[:, 0]).round()
    model = regressor().fit(X, y)
    actual, *_, last = plot.stages(model, X, y, feature=0).lines
    expected = pd.DataFrame({"y": y, "predicted": model.predict(X)}).groupby(X[:, 0]).mean()
    np.testing.assert_allclose(last.get_xydata(), np.c_[expected.index, expected["predicted"]])
    np.testing.assert_allclose(actual.get_ydata(), expected["y"])


@pytest.mark.parametrize("step", ["min", "h", "D", "30D"])
def test_intervals_label_both_axes_and_dates_do_not_overlap(step):
    X = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=200, freq=step)})
    flat = SimpleNamespace(
        predict=lambda X: np.zeros(200), interval=lambda X, coverage: np.tile([-1, 1], (200, 1))
    )
    ax = plot.intervals(flat, X, pd.Series(np.zeros(200), name="sales"))
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 1
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("when", "sales")


def test_residuals_draw_the_reports_binned_means():
    X, y, _ = smooth()
    report = condex.diagnose(regressor().fit(X, y), X, y)
    assert len(report.plot().axes) == 4
    drawn = plot.residuals(report, ["column 2"]).axes[1].containers[0].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, report.features["column 2"].bins.means)


@pytest.mark.parametrize("feature", [None, 1, "row"])
def test_intervals_count_the_rows_inside(feature):
    X, _, _ = smooth()
    ax = plot.intervals(BAND, X, X[:, 0] + (np.arange(300) < 75), coverage=0.5, feature=feature)
    assert ax.get_title("left") == "75.0% of rows are inside"
    order = np.arange(300) if feature == "row" else np.argsort(X[:, feature or 0])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), X[order, 0])


def test_intervals_take_an_offset_and_columns_by_name():
    X, y, _ = smooth(features=1)
    model = condex.ConditionalDistribution(regressor()).fit(X, y + 9, offset=9)
    table = condex.Batches([pd.DataFrame({"x": X[:, 0], "y": y + 9, "base": 9})])
    drawn = plot.intervals(model, table, "y", offset="base").lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, model.predict(np.sort(X, axis=0), offset=9))


def test_importances_put_the_largest_on_top():
    X, y, _ = smooth()
    model = regressor().fit(X, y)
    ax = plot.importances(model, X, top=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["column 2", "column 0"]
    assert ax.patches[1].get_width() == pytest.approx(np.abs(model.model_.explain(X)[:, 0]).mean())
    assert plot.importances(model).patches[-1].get_width() == model.feature_importances_.max()


def test_importances_leave_out_an_exposure():
    X = pd.DataFrame({"x": np.arange(60.0), "years": np.arange(60) % 3})
    model = condex.BoostingRegressor("poisson", exposure="years").fit(X, X.x * X.years)
    years, x = (bar.get_width() for bar in plot.importances(model, X).patches)
    assert years == 0 < x


def test_names_and_labels_are_never_parsed_as_mathematics():
    X, y, _ = smooth()
    frame = pd.DataFrame({BAD_MATH: X[:, 0], "kind": np.where(y > 0, BAD_MATH, "plain")})
    frame["day"] = pd.date_range("2020-01-01", periods=len(frame))
    labels = np.where(y > 0.3, BAD_MATH, "!")
    model = classifier().fit(frame, labels)
    figures = [
        condex.diagnose(model, frame, labels).plot(),
        plot.importances(model, frame).figure,
        plot.stages(model, frame, labels, feature=BAD_MATH).figure,
        plot.intervals(BAND, frame[[BAD_MATH]]).figure,
    ]
    for figure in figures:
        figure.canvas.draw()
        assert any(BAD_MATH in text.get_text() for text in figure.findobj(matplotlib.text.Text))


def test_bad_input_is_refused_before_anything_is_drawn():
    X, y, _ = smooth()
    model = regressor().fit(X, y)
    for call, message in [
        (lambda: plot.convergence(regressor()), "needs a fitted"),
        (lambda: plot.stages(BAND, X), "needs a boosting estimator"),
        (lambda: plot.stages(model, X), "choose one"),
        (lambda: plot.stages(model, X, feature="age"), "not a column"),
        (lambda: plot.stages(model, X, feature=0, rounds=[21]), "from 1 to 20"),
        (lambda: plot.stages(model, X, y[1:], feature=0), "each of 300 rows"),
        (lambda: plot.residuals(model), "needs the report"),
        (lambda: plot.residuals(condex.diagnose(model, X, y), ["age"]), "must name"),
        (lambda: plot.intervals(model, X), "needs a model with interval"),
        (lambda: plot.survival(SimpleNamespace(cdf=None), X, until=-1), "until must be"),
        (lambda: plot.importances(BAND, X), "needs a fitted condex model"),
        (lambda: plot.importances(model, top=0), "top must be an integer from 1"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert not pyplot.get_fignums()


def test_a_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.intervals(BAND, np.eye(3))
