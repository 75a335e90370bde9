"""Errors and bias in sets of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from condex._diagnostics.measures import effective_rows
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.significance import FLAG_ABOVE, critical_z
from condex._typing import Array, TableLike


@dataclass(frozen=True)
class Region:
    """A set of rows. Its figures are NaN if it is empty."""

    name: str
    mask: Array = field(repr=False, compare=False)
    rows: int
    metrics: dict[str, float]
    # The mean of actual minus predicted, for the output where it is clearest.
    bias: float = np.nan
    bias_error: float = np.nan
    # The ratio of that output's totals, or NaN if they are too near zero.
    actual_over_expected: float = np.nan
    output: str = ""
    # Whether the bias is beyond chance, and over a tenth of the typical residual or of the total.
    biased: bool = False


def read_regions(regions: Mapping[str, Any] | None, X: TableLike, rows: int) -> dict[str, Array]:
    if regions is None:
        return {}
    if not isinstance(regions, Mapping):
        raise TypeError("regions must be a dict from names to boolean masks or to functions of X")
    masks = {}
    for name, region in regions.items():
        mask = np.array(region(X) if callable(region) else region)
        if mask.dtype != bool:
            raise ValueError(
                f"region {name!r} must be True or False in every row, but has type {mask.dtype}"
            )
        if mask.shape != (rows,):
            raise ValueError(f"region {name!r} has shape {mask.shape}, but X has {rows} rows")
        masks[str(name)] = mask
    return masks


def summarize(name: str, mask: Array | None, outcomes: Outcomes, among: int = 1) -> Region:
    """The rows of `mask`, or all rows, as one of `among` regions that are tested for bias."""
    mask = np.ones(len(outcomes.actual), bool) if mask is None else mask
    counted = outcomes.weights > 0
    inside = np.flatnonzero(mask & counted)
    if len(inside) == 0:
        metrics = outcomes.metrics(np.flatnonzero(counted)[:1])
        return Region(name, mask, 0, dict.fromkeys(metrics, np.nan))
    residuals, min_variances = outcomes.standardized()
    means, weights = outcomes.mean(residuals, inside), outcomes.weights[inside]
    rows = effective_rows(weights)
    # The variance of a weighted mean takes each row's by the square of its weight.
    own, least = (
        np.average(values, axis=0, weights=np.square(weights / weights.max()))
        for values in (np.square(residuals[inside] - means), min_variances[inside])
    )
    # A small region's own variance is unreliable, so that of all rows counts as a few more rows.
    prior_rows = 10
    errors = np.sqrt(np.maximum((rows * own + prior_rows) / (rows - 1 + prior_rows), least) / rows)
    c = int(np.argmax(np.abs(means) / errors))
    unit, expected = outcomes.units()[c], outcomes.mean(outcomes.predicted, inside)[c]
    ratio = np.nan
    if outcomes.has_totals and expected:
        ratio = float(outcomes.mean(outcomes.actual, inside)[c] / expected)
    is_large = abs(means[c]) > FLAG_ABOVE or abs(ratio - 1) > FLAG_ABOVE
    return Region(
        name,
        mask,
        len(inside),
        outcomes.metrics(inside),
        bias=float(means[c] * unit),
        bias_error=float(errors[c] * unit),
        actual_over_expected=ratio,
        output=outcomes.names[c],
        biased=bool(is_large and abs(means[c]) > critical_z(among * len(means)) * errors[c]),
    )
