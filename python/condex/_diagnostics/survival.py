"""Survival curves, beside those that the rows themselves give."""

from typing import TYPE_CHECKING, Any

import numpy as np

from condex._diagnostics.drawing import styled_axes
from condex._input import checks
from condex._input.tables import take_columns
from condex._input.vectors import read_numbers
from condex._typing import Array, ColumnLike, Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIMES = 100


def survival(
    model: Any,
    X: TableLike,
    y: ColumnLike | None = None,
    *,
    event: ColumnLike | None = None,
    offset: ColumnLike | None = None,
    curves: int = 4,
    until: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A distribution's P(Y > t), averaged within groups of rows that are ranked by their mean.

    With `y` and its `event`, each group's Kaplan–Meier estimate is drawn in steps. If there are no
    more rows than `curves`, each has its own. Time runs from zero `until` the largest y, or else
    the rows' typical 90% quantile.
    """
    if not hasattr(model, "cdf"):
        raise TypeError("survival needs a model with cdf, such as a ConditionalDistribution")
    checks.integer("curves", curves, 1)
    if until is not None:
        checks.real("until", until, bounds="()")
    X, [y, event, offset] = take_columns(X, {"y": y, "event": event, "offset": offset})
    order = np.argsort(np.ravel(model.predict(X, offset=offset)), kind="stable")
    if len(order) == 0:
        raise ValueError("X has 0 rows")
    if y is not None:
        y = read_numbers(y, "y")
        event = np.ones(y.shape) if event is None else read_numbers(event, "event")
        if not y.shape == event.shape == order.shape:
            raise ValueError(f"y and event must each have a value for X's {len(order)} rows")
    elif event is not None:
        raise ValueError("event needs y")
    if until is None:
        until = np.median(model.quantile(X, 0.9, offset=offset)) if y is None else y.max()
    times = np.linspace(0, until, _TIMES)
    surviving = 1 - model.cdf(X, times, offset=offset)
    ax, groups = styled_axes(ax), np.array_split(order, min(curves, len(order)))
    for number, rows in enumerate(groups, 1):
        label = f"row {rows[0]}" if len(rows) == 1 else f"group {number} of {len(groups)}"
        (line,) = ax.plot(times, surviving[rows].mean(axis=0), linewidth=1.4, label=label)
        if y is not None and event is not None:
            steps = kaplan_meier(y[rows], event[rows])
            ax.step(*steps, where="post", color=line.get_color(), linewidth=0.8, alpha=0.7)
    ax.set(xlim=(0, until), ylim=(0, 1.02), xlabel="t", ylabel="P(Y > t)")
    ax.legend(frameon=False)
    return ax


def kaplan_meier(times: Floats, events: Array) -> tuple[Floats, Floats]:
    """Zero and each distinct time, and the share that is left just after it."""
    distinct, places, leaving = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.r_[0, distinct], np.r_[1, np.cumprod(1 - np.bincount(places, events) / at_risk)]
