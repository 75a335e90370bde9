"""Errors and bias in sets of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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
    output: str = ""
    # Whether the bias is beyond chance, and over a tenth of the typical residual.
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
    rows = int(mask.sum())
    if rows == 0:
        return Region(name, mask, 0, dict.fromkeys(outcomes.metrics(slice(1)), np.nan))
    residuals, least_variances = outcomes.standardized()
    means = residuals[mask].mean(axis=0)
    # A small region's own variance is unreliable, so that of all rows counts as a few more rows.
    prior_rows = 10
    squares = rows * residuals[mask].var(axis=0) + prior_rows
    variances = np.maximum(squares / (rows - 1 + prior_rows), least_variances[mask].mean(axis=0))
    errors = np.sqrt(variances / rows)
    c = int(np.argmax(np.abs(means) / errors))
    limit = max(FLAG_ABOVE, critical_z(among * len(means)) * errors[c])
    unit = outcomes.units()[c]
    return Region(
        name,
        mask,
        rows,
        outcomes.metrics(mask),
        bias=float(means[c] * unit),
        bias_error=float(errors[c] * unit),
        output=outcomes.names[c],
        biased=bool(abs(means[c]) > limit),
    )
