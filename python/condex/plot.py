"""Pictures of fits, residuals, intervals and importances.

Each function returns what it drew on, and those with `ax` draw there if it is given. They need
matplotlib, which is imported on the first call.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condex._diagnostics.features import Feature, Features, column_names, native_model
from condex._diagnostics.layout import printable
from condex._diagnostics.patterns import FeatureCheck
from condex._diagnostics.report import Report
from condex._input.pieces import take_columns
from condex._input.tables import column_positions, open_table
from condex._input.vectors import read_numbers
from condex._typing import Array, ColumnLike, Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["convergence", "importances", "intervals", "residuals", "stages"]

_BLUE, _RED, _GREY = "#1f6f9f", "#d1495b", "#8d99a6"
# Users' names and labels are text, whatever dollar signs they hold.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_POINTS = 4000
_LONGEST_LABEL = 40


def convergence(estimator: Any, *, ax: "Axes | None" = None) -> "Axes":
    """A kernel estimator's Newton steps, or a boosting estimator's loss in each round."""
    history = getattr(estimator, "history_", {})
    if "residual" not in history and "training_loss" not in history:
        raise TypeError("convergence needs a fitted kernel or boosting estimator, with history_")
    ax = _axes(ax)
    if "residual" in history:
        steps = np.arange(len(history["residual"]) + 1)
        ax.plot(steps, np.r_[1, history["residual"]], "o-", color=_BLUE, label="gradient norm")
        ax.plot(
            steps[1:], history["prediction_change"], "s-", color=_RED, label="prediction change"
        )
        ax.axhline(estimator.tol, color=_BLUE, linestyle=":", label="tol")
        ax.axhline(estimator.prediction_tol, color=_RED, linestyle=":", label="prediction_tol")
        ax.set(xlabel="Newton step", ylabel="relative size", yscale="log")
    else:
        ax.plot(history["training_loss"], color=_BLUE, label="training")
        if "held_out_loss" in history:
            ax.plot(history["held_out_loss"], color=_RED, label="held out")
            best = float(np.argmin(history["held_out_loss"]))
            ax.axvline(best, color=_GREY, linestyle=":", label="best round")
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
    ax: "Axes | None" = None,
) -> "Axes":
    """A boosted model's prediction along one feature, after each of several rounds.

    `feature` may be left out if X has one column. `rounds` defaults to five, from the first to the
    last. A classifier of two classes shows the second one's probability.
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
        y = _one_a_row(y if classes is None else np.asarray(y) == classes[1], along, "y")
    ax = _axes(ax)
    x, order = _positions(along.values, along.is_date), np.argsort(along.values)
    if y is not None:
        _scatter(ax, x, y, _GREY)
    colours = _pyplot().get_cmap("viridis")(np.linspace(0.85, 0, len(curves)))
    for (done, curve), colour in zip(curves.items(), colours, strict=True):
        ax.plot(x[order], curve[order], color=colour, label=f"round {done}")
    ax.set_xlabel(_label(along.name), **_LITERAL)
    ax.set_ylabel("prediction" if classes is None else "probability")
    ax.legend(frameon=False)
    return ax


def residuals(report: Report, features: Sequence[str] | None = None) -> "Figure":
    """Binned residual means, with two standard errors, from the report that `diagnose` gave.

    The first panel is against the prediction, and shows a regression's single residuals too. The
    others are against `features`, by default the five most troubling. Flagged panels are red.
    """
    if not isinstance(report, Report):
        raise TypeError("residuals needs the report that condex.diagnose(model, X, y) returns")
    names = list(report.features)[:5] if features is None else features
    names = [names] if isinstance(names, str) else names
    unknown = [name for name in names if name not in report.features]
    if unknown or not names:
        raise ValueError(f"features must name some of {list(report.features)[:10]}, not {unknown}")
    checks = [report.calibration] if report.calibration else []
    checks += [report.features[name] for name in names]
    columns = min(3, len(checks))
    rows = -(-len(checks) // columns)
    figure: Figure = _pyplot().figure(figsize=(3.3 * columns, 2.7 * rows), layout="constrained")
    for place, check in enumerate(checks, 1):
        ax = _axes(figure.add_subplot(rows, columns, place))
        outcomes = report.outcomes
        if check is report.calibration and not outcomes.classifies:
            c = outcomes.names.index(check.output)
            _scatter(ax, outcomes.predicted[:, c], outcomes.residuals[:, c], _GREY)
        _binned_means(ax, check, check.output if len(outcomes.names) > 1 else "")
    only = report.outcomes.names[0] if len(report.outcomes.names) == 1 else ""
    figure.supylabel(_qualified("actual − predicted", only), fontsize="medium", **_LITERAL)
    return figure


def _binned_means(ax: "Axes", check: FeatureCheck, output: str) -> None:
    bins = check.bins
    colour = _RED if check.verdict == "flag" else _BLUE
    style: dict[str, Any] = {"color": colour, "markersize": 4, "linewidth": 1.2}
    ax.axhline(0, color="black", linewidth=0.6)
    if np.isnan(bins.centres).any():
        places = np.arange(len(bins.labels))
        ax.errorbar(places, bins.means, 2 * bins.standard_errors, fmt="o", **style)
        labels = [_label(label, 14) for label in bins.labels]
        ax.set_xticks(places, labels, rotation=45, ha="right", fontsize="small", **_LITERAL)
    else:
        x = _positions(bins.centres, check.is_date)
        ax.errorbar(x, bins.means, 2 * bins.standard_errors, fmt="o-", **style)
        ax.tick_params(axis="x", labelrotation=45 if check.is_date else 0)
    ax.set_xlabel(_qualified(check.name, output), **_LITERAL)


def _qualified(name: str, output: str) -> str:
    return f"{_label(name)} ({_label(output)})" if output else _label(name)


def intervals(
    model: Any,
    X: TableLike,
    y: ColumnLike | None = None,
    *,
    coverage: float = 0.9,
    feature: str | int | None = None,
    offset: ColumnLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A conditional distribution's mean and interval, with the rows that fall outside in red.

    Rows are ordered along `feature`. Without one, they are along X's only column, or else ranked
    by their predicted mean. For a time series, pass `feature="row"` to keep their order.
    """
    if not hasattr(model, "interval"):
        raise TypeError("intervals needs a model with interval, such as a ConditionalDistribution")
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
    ax = _axes(ax)
    x, order = _positions(along.values, along.is_date), np.argsort(along.values)
    low, high = bounds.T
    band = f"{100 * coverage:g}% interval"
    ax.fill_between(x[order], low[order], high[order], color=_BLUE, alpha=0.25, lw=0, label=band)
    ax.plot(x[order], mean[order], color=_BLUE, linewidth=1.2, label="mean")
    if actual is not None:
        outside = (actual < low) | (actual > high)
        _scatter(ax, x, actual, np.where(outside, _RED, "#4a5560"), alpha=0.7)
        ax.set_title(f"{1 - outside.mean():.1%} of rows are inside", loc="left", fontsize="medium")
    ax.set_xlabel(_label(along.name), **_LITERAL)
    ax.legend(frameon=False)
    return ax


def importances(
    model: Any, X: TableLike | None = None, *, top: int = 15, ax: "Axes | None" = None
) -> "Axes":
    """The `top` features, by the mean size of their `Model.explain` contributions on X.

    Without X it shows `feature_importances_`, which tree models of other libraries have too.
    """
    if not isinstance(top, int | np.integer) or top < 1:
        raise ValueError(f"top must be a positive integer, not {top!r}")
    native = native_model(model)
    if X is not None and native is not None:
        contributions = np.abs(native.explain(X, offset=0)[:, :-1])
        if len(contributions) == 0:
            raise ValueError("X has no rows")
        sizes = contributions.mean(axis=0).reshape(native.n_features, -1).mean(axis=1)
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
    ax = _axes(ax, height=1 + 0.24 * len(shown))
    ax.barh(range(len(shown)), sizes[shown], color=_BLUE)
    ax.set_yticks(range(len(shown)), [_label(names[j]) for j in shown], **_LITERAL)
    ax.set_xlabel(measure)
    return ax


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot


def _axes(ax: "Axes | None", height: float = 3.8) -> "Axes":
    if ax is None:
        ax = _pyplot().subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _label(text: str, longest: int = _LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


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


def _positions(values: Array, is_date: bool) -> Array:
    return values.astype("datetime64[s]") if is_date else values


def _one_a_row(values: ColumnLike, along: Feature, what: str) -> Floats:
    numbers, rows = read_numbers(values, what), len(along.values)
    if numbers.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{what} has shape {numbers.shape}, not one number for each of {rows} rows"
        )
    return numbers.ravel()


def _scatter(ax: "Axes", x: Array, y: Array, colour: Array | str, alpha: float = 0.35) -> None:
    """A random sample, if there are too many points to tell apart."""
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    colours = colour if isinstance(colour, str) else colour[shown]
    ax.scatter(x[shown], y[shown], s=6, c=colours, alpha=alpha, linewidths=0)
