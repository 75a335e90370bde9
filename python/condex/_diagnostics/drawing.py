"""What the plots share, and the report's own picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condex._diagnostics.findings import Findings
from condex._diagnostics.layout import printable
from condex._diagnostics.patterns import FeatureCheck
from condex._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED, GREY = "#1f6f9f", "#d1495b", "#8d99a6"
# Users' names and labels are text, whatever dollar signs they hold.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_POINTS = 4000
_LONGEST_LABEL = 40


def draw_residuals(report: Findings, features: Sequence[str] | None = None) -> "Figure":
    names = list(report.features)[:5] if features is None else features
    names = [names] if isinstance(names, str) else names
    unknown = [name for name in names if name not in report.features]
    if unknown or not names:
        raise ValueError(f"features must name some of {list(report.features)[:10]}, not {unknown}")
    checks = [report.calibration] if report.calibration else []
    checks += [report.features[name] for name in names]
    columns = min(3, len(checks))
    rows = -(-len(checks) // columns)
    figure: Figure = import_pyplot().figure(
        figsize=(3.3 * columns, 2.7 * rows), layout="constrained"
    )
    for place, check in enumerate(checks, 1):
        ax = styled_axes(figure.add_subplot(rows, columns, place))
        outcomes = report.outcomes
        if check is report.calibration and not outcomes.classifies:
            c = outcomes.names.index(check.output)
            scatter(ax, outcomes.predicted[:, c], outcomes.residuals[:, c], GREY)
        _binned_means(ax, check, check.output if len(outcomes.names) > 1 else "")
    only = report.outcomes.names[0] if len(report.outcomes.names) == 1 else ""
    figure.supylabel(_qualified("actual − predicted", only), fontsize="medium", **LITERAL)
    return figure


def _binned_means(ax: "Axes", check: FeatureCheck, output: str) -> None:
    bins = check.bins
    colour = RED if check.verdict == "flag" else BLUE
    style: dict[str, Any] = {"color": colour, "markersize": 4, "linewidth": 1.2}
    ax.axhline(0, color="black", linewidth=0.6)
    if np.isnan(bins.centres).any():
        places = np.arange(len(bins.labels))
        ax.errorbar(places, bins.means, 2 * bins.standard_errors, fmt="o", **style)
        labels = [short_label(label, 14) for label in bins.labels]
        ax.set_xticks(places, labels, rotation=45, ha="right", fontsize="small", **LITERAL)
    else:
        x = positions(bins.centres, check.is_date)
        ax.errorbar(x, bins.means, 2 * bins.standard_errors, fmt="o-", **style)
        ax.tick_params(axis="x", labelrotation=45 if check.is_date else 0)
    ax.set_xlabel(_qualified(check.name, output), **LITERAL)


def _qualified(name: str, output: str) -> str:
    return f"{short_label(name)} ({short_label(output)})" if output else short_label(name)


def import_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot


def styled_axes(ax: "Axes | None", height: float = 3.8) -> "Axes":
    if ax is None:
        ax = import_pyplot().subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def short_label(text: str, longest: int = _LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def positions(values: Array, is_date: bool) -> Array:
    return values.astype("datetime64[s]") if is_date else values


def scatter(ax: "Axes", x: Array, y: Array, colour: Array | str, alpha: float = 0.35) -> None:
    """A random sample, if there are too many points to tell apart."""
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    colours = colour if isinstance(colour, str) else colour[shown]
    ax.scatter(x[shown], y[shown], s=6, c=colours, alpha=alpha, linewidths=0)
