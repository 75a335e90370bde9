"""Pictures of fits, effects, residuals, intervals and importances.

Each function returns what it drew on, and those with `ax` draw there if it is given. They need
matplotlib, which is imported on the first call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from condex._diagnostics.drawing import (
    BLUE,
    GREY,
    LITERAL,
    RED,
    draw_residuals,
    import_pyplot,
    positions,
    scatter,
    short_label,
    styled_axes,
)
from condex._diagnostics.effect_tables import Effects
from condex._diagnostics.features import Feature, Features, bin_feature, native_model
from condex._diagnostics.report import Report
from condex._diagnostics.survival import survival
from condex._input import checks
from condex._input.columns import to_array
from condex._input.source import column_names, column_positions
from condex._input.tables import open_table, take_columns
from condex._input.vectors import read_numbers
from condex._typing import ColumnLike, Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["convergence", "effects", "importances", "intervals", "residuals", "stages", "survival"]

_STAGE_BINS, _MAX_BARS = 24, 300
# A mean is no curve if its typical step from row to row is this share of its spread.
_JAGGED = 0.25


def convergence(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """A kernel estimator's Newton steps, or a boosting estimator's loss in each round."""
    history = getattr(estimator, "history_", {})
    if history.keys().isdisjoint(["residual", "training_loss", "held_out_loss"]):
        raise TypeError("convergence needs a fitted kernel or boosting estimator, with history_")
    ax = styled_axes(ax)
    if "residual" in history:
        steps = np.arange(len(history["residual"]) + 1)
        ax.plot(steps, np.r_[1, history["residual"]], "o-", color=BLUE, label="gradient norm")
        ax.plot(steps[1:], history["prediction_change"], "s-", color=RED, label="prediction change")
        ax.axhline(estimator.tol, color=BLUE, linestyle=":", label="tol")
        ax.axhline(estimator.prediction_tol, color=RED, linestyle=":", label="prediction_tol")
        ax.set(xlabel="Newton step", ylabel="relative size", yscale="log")
    else:
        if "training_loss" in history:
            ax.plot(history["training_loss"], color=BLUE, label="training")
        if "held_out_loss" in history:
            ax.plot(history["held_out_loss"], color=RED, label="held out")
            best = float(np.argmin(history["held_out_loss"]))
            ax.axvline(best, color=GREY, linestyle=":", label="best round")
        ax.set(xlabel="round", ylabel="mean loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax


def stages(
    estimator: Any,
    X: TableLike,
    y: ColumnLike | None = None,
    *,
    rounds: Sequence[int] | None = None,
    feature: str | int | None = None,
    offset: ColumnLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A boosted model's prediction along one feature, after each of several rounds.

    `feature` may be left out if X has one column. With more, the predictions and y are averaged in
    bins of it. `rounds` defaults to five, from the first to the last. A classifier of two classes
    shows the second one's probability.
    """
    classes = getattr(estimator, "classes_", None)
    staged = getattr(estimator, "staged_predict" + ("" if classes is None else "_proba"), None)
    if staged is None:
        raise TypeError("stages needs a boosting estimator, with staged_predict")
    X, [y, offset] = take_columns(X, {"y": y, "offset": offset})
    along = _horizontal(X, feature)
    extra = {} if offset is None else {"offset": offset}
    total = getattr(estimator, "n_estimators_", None) or sum(1 for _ in staged(X, **extra))
    if total == 0:
        raise ValueError("the model has no rounds: no tree improved on a constant")
    wanted = set(np.geomspace(1, total, 5).round().astype(int) if rounds is None else rounds)
    if not wanted or not all(isinstance(r, int | np.integer) and 1 <= r <= total for r in wanted):
        raise ValueError(f"rounds must be integers from 1 to {total}, not {rounds!r}")
    curves = {
        done: _one_a_row(values if classes is None else values[:, 1:], along, "the prediction")
        for done, values in zip(range(1, max(wanted) + 1), staged(X, **extra), strict=False)
        if done in wanted
    }
    if y is not None:
        y = _one_a_row(y if classes is None else to_array(y, "y") == classes[1], along, "y")
    ax = styled_axes(ax)
    is_binned = open_table(X).width > 1
    summary = _bin_means(along) if is_binned else itemgetter(np.argsort(along.values))
    x = positions(ax, summary(along.values), along.is_date)
    if y is not None and is_binned:
        ax.plot(x, summary(y), "o", color=GREY, markersize=5, label="actual")
    elif y is not None:
        scatter(ax, x, summary(y), GREY)
    colours = import_pyplot().get_cmap("viridis")(np.linspace(0.85, 0, len(curves)))
    for (done, curve), colour in zip(curves.items(), colours, strict=True):
        ax.plot(x, summary(curve), color=colour, label=f"round {done}")
    ax.set_xlabel(short_label(along.name), **LITERAL)
    ax.set_ylabel("mean " * is_binned + ("prediction" if classes is None else "probability"))
    ax.legend(frameon=False)
    return ax


def effects(result: Effects, features: Sequence[str] | None = None, output: int = -1) -> Figure:
    """The tables that `condex.effects` gave, by default for the six strongest columns.

    Above is the fitted effect, with bars for the weight. Below are actual and expected. `output`
    is the position of the output or class to show. A category shows its 20 heaviest levels.
    """
    if not isinstance(result, Effects):
        raise TypeError("plot.effects needs the result of condex.effects(model, X, y)")
    return result.plot(features, output)


def residuals(report: Report, features: Sequence[str] | None = None) -> Figure:
    """Binned residual means, with two standard errors, from the report that `diagnose` gave.

    The first panel is against the prediction, and shows a regression's single residuals too. The
    others are against `features`, by default the five most troubling. Flagged panels are red.
    """
    if not isinstance(report, Report):
        raise TypeError("residuals needs the report that condex.diagnose(model, X, y) returns")
    return draw_residuals(report, features)


def intervals(
    model: Any,
    X: TableLike,
    y: ColumnLike | None = None,
    *,
    coverage: float = 0.9,
    feature: str | int | None = None,
    offset: ColumnLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A conditional distribution's mean and interval, with the rows that fall outside in red.

    Rows are ordered along `feature`. Without one, they are along X's only column, or else ranked
    by their predicted mean. For a time series, pass `feature="row"` to keep their order. If
    other columns make neighbouring rows differ, up to 300 rows get a bar each, with no band.
    """
    if not hasattr(model, "interval"):
        raise TypeError("intervals needs a model with interval, such as a ConditionalDistribution")
    name = y if isinstance(y, str) else getattr(y, "name", None) or "y"
    X, [y, offset] = take_columns(X, {"y": y, "offset": offset})
    source, extra = open_table(X), {} if offset is None else {"offset": offset}
    bounds, mean = model.interval(X, coverage=coverage, **extra), model.predict(X, **extra)
    if feature == "row" and feature not in (source.names or ()):
        along = Feature("row", np.arange(source.rows))
    elif feature is None and source.width > 1:
        along = Feature("rows, ranked by predicted mean", np.argsort(np.argsort(mean)))
    else:
        along = _horizontal(X, feature)
    actual = None if y is None else _one_a_row(y, along, "y")
    ax = styled_axes(ax)
    x, order = positions(ax, along.values, along.is_date), np.argsort(along.values)
    low, high = bounds.T
    band = f"{100 * coverage:g}% interval"
    is_series = (along.is_date or feature == "row") and np.diff(along.values[order]).all()
    steps = np.abs(np.diff(mean[order], prepend=mean[order[:1]]))
    if source.width > 1 and not is_series and np.median(steps) > _JAGGED * mean.std():
        # Other columns move the mean from row to row, and a band would zigzag over everything.
        order = order[:: -(-len(order) // _MAX_BARS)]
        ax.vlines(x[order], low[order], high[order], color=BLUE, alpha=0.35, lw=1.5, label=band)
        ax.plot(x[order], mean[order], "_", color=BLUE, markersize=3, label="mean")
    else:
        ax.fill_between(x[order], low[order], high[order], color=BLUE, alpha=0.25, lw=0, label=band)
        ax.plot(x[order], mean[order], color=BLUE, linewidth=1.2, label="mean")
    if actual is not None:
        outside = (actual < low) | (actual > high)
        scatter(ax, x[order], actual[order], np.where(outside, RED, "#4a5560")[order], alpha=0.7)
        ax.set_title(f"{1 - outside.mean():.1%} of rows are inside", loc="left", fontsize="medium")
    ax.set_xlabel(short_label(along.name), **LITERAL)
    ax.set_ylabel(short_label(str(name)), **LITERAL)
    ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def importances(
    model: Any, X: TableLike | None = None, *, top: int = 15, ax: Axes | None = None
) -> Axes:
    """The `top` features, by the mean size of their `Model.explain` contributions on X.

    Without X it shows `feature_importances_`, which tree models of other libraries have too.
    """
    checks.integer("top", top, 1)
    native = native_model(model)
    if X is not None and native is not None:
        if (table := native._reader.read(X)).rows == 0:
            raise ValueError("X has no rows")
        sizes = native._contribution_sizes(table, native._n_jobs)
        names, measure = native.feature_names, "mean |contribution| to the raw score"
    elif X is None and hasattr(model, "feature_importances_"):
        sizes, measure = np.asarray(model.feature_importances_), "importance"
        names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    else:
        raise TypeError(
            "importances needs a fitted condex model with X, or a model that has "
            "feature_importances_ without X"
        )
    names = column_names(names, len(sizes))
    shown = np.argsort(-sizes, kind="stable")[:top][::-1]
    ax = styled_axes(ax, height=1 + 0.24 * len(shown))
    ax.barh(range(len(shown)), sizes[shown], color=BLUE)
    ax.set_yticks(range(len(shown)), [short_label(names[j]) for j in shown], **LITERAL)
    ax.set_xlabel(measure)
    return ax


def _horizontal(X: TableLike, feature: str | int | None) -> Feature:
    features = Features(X)
    source = features.source
    if feature is None and source.width != 1:
        raise ValueError(f"X has {source.width} columns; choose one to plot along with feature=")
    position = column_positions([0 if feature is None else feature], source, "feature")[0]
    along = features[position]
    if along.levels is not None:
        raise ValueError(f"feature must be numbers or dates, but {along.name!r} is a category")
    return along


def _bin_means(along: Feature) -> Callable[[Floats], Floats]:
    """From a value for each row to its means in the feature's bins."""
    finite = np.isfinite(along.values)
    codes = np.unique(bin_feature(along, _STAGE_BINS).codes[finite], return_inverse=True)[1]
    return lambda values: np.bincount(codes, values[finite]) / np.bincount(codes)


def _one_a_row(values: ColumnLike, along: Feature, what: str) -> Floats:
    numbers, rows = read_numbers(values, what), len(along.values)
    if numbers.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{what} has shape {numbers.shape}, not one number for each of {rows} rows"
        )
    return numbers.ravel()
