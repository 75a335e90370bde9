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
_MAX_POINTS = 4000
_LONGEST_LABEL, _LONGEST_TICK = 40, 19
# What fits side by side under one panel.
_MAX_TICKS, _CHARACTERS_ACROSS = 6, 42


def drawn_features(asked: Sequence[str] | None, known: list[str], count: int) -> list[str]:
    """Those that were asked for, or else the first `count`."""
    names = known[:count] if asked is None else [asked] if isinstance(asked, str) else list(asked)
    if (unknown := [name for name in names if name not in known]) or not names:
        raise ValueError(f"features must name some of {known[:10]}, not {unknown}")
    return names


def draw_residuals(report: Findings, features: Sequence[str] | None = None) -> "Figure":
    names = drawn_features(features, list(report.features), 5)
    checks = [report.calibration] if report.calibration else []
    checks += [report.features[name] for name in names]
    figure, cells = panels(len(checks))
    for check, [ax] in zip(checks, cells, strict=True):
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
        label_axis(ax, bins.labels)
    else:
        ax.locator_params(axis="x", nbins=4)
        x = positions(ax, bins.centres, check.is_date)
        ax.errorbar(x, bins.means, 2 * bins.standard_errors, fmt="o-", **style)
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
    """It loses its middle, since labels that start alike often differ at the end."""
    text, kept = printable(text), (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:kept]}…{text[-kept:]}"


def panels(count: int, stacked: int = 1) -> tuple["Figure", list[list["Axes"]]]:
    """A grid of cells, in each of which `stacked` axes share the horizontal axis."""
    columns = 2 if count == 4 else min(3, count)
    rows = -(-count // columns)
    size = (max(3.6 * columns, 5), (1.4 + 1.4 * stacked) * rows)
    figure: Figure = import_pyplot().figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(rows * stacked, columns)
    cells = []
    for place in range(count):
        row, column = divmod(place, columns)
        axes: list[Axes] = []
        for level in range(stacked):
            spec = grid[row * stacked + level, column]
            axes.append(styled_axes(figure.add_subplot(spec, sharex=axes[0] if axes else None)))
            axes[-1].tick_params(labelbottom=level == stacked - 1)
        cells.append(axes)
    return figure, cells


def label_axis(ax: "Axes", labels: Sequence[str], thin: bool = False) -> None:
    """Names the places 0, 1 and so on; with `thin`, only a few of them, ending with the last."""
    places = range(len(labels))[::-1][:: -(-len(labels) // _MAX_TICKS) if thin else 1][::-1]
    texts = [short_label(labels[place], _LONGEST_TICK) for place in places]
    is_crowded = len(texts) * (max(map(len, texts)) + 1) > _CHARACTERS_ACROSS
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if len(texts) > 2 * _MAX_TICKS:
        turn = {"rotation": 90}
    ax.set_xticks(places, texts, fontsize="small", **(turn if is_crowded else {}), **LITERAL)


def positions(ax: "Axes", values: Array, is_date: bool) -> Array:
    """Where values go on the horizontal axis. Dates get labels short enough not to overlap."""
    if not is_date:
        return values
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=3, maxticks=_MAX_TICKS)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return values.astype("datetime64[s]")


def scatter(ax: "Axes", x: Array, y: Array, colour: Array | str, alpha: float = 0.35) -> None:
    """A random sample, if there are too many points to tell apart."""
    shown = np.random.default_rng(0).permutation(len(x))[:_MAX_POINTS]
    colours = colour if isinstance(colour, str) else colour[shown]
    ax.scatter(x[shown], y[shown], s=6, c=colours, alpha=alpha, linewidths=0)
