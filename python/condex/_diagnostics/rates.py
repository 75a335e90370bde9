"""Outcomes that are counts or amounts: their exposures, and the deviance that judges them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from condex import _core
from condex._diagnostics.features import native_model
from condex._diagnostics.outcomes import Outcomes
from condex._input.columns import Text
from condex._input.source import Source, column_positions
from condex._input.vectors import read_offsets, read_weights
from condex._model import Model
from condex._typing import ColumnLike, Floats

_POWERS = {"poisson": 1.0, "gamma": 2.0}


def own_exposures(model: Model, table: _core.Table, offset: ColumnLike | None) -> Floats | None:
    """What the model itself multiplies by: its column of exposures, or exp(offset)."""
    core = model._core
    if core.schema.exposure is not None:
        return _core.exposures(table, core.schema)
    offsets = read_offsets(offset, table.rows, core.outputs, "offset")
    if offsets is not None and core.head.link == _core.Link.log and core.outputs == 1:
        return np.asarray(np.exp(offsets[:, 0]))
    return None


def with_exposure(
    outcomes: Outcomes,
    model: Any,
    X: Source,
    exposure: ColumnLike | None,
    offset: ColumnLike | None,
) -> Outcomes:
    native = native_model(model)
    exposures = None if native is None else own_exposures(native, native._reader.read(X), offset)
    if exposure is None:
        return replace(outcomes, exposures=exposures)
    if outcomes.classifies:
        raise ValueError("exposure is for regression; give a classifier's rows a sample_weight")
    if isinstance(exposure, str):
        [j] = column_positions(exposure, X, "exposure")
        exposure = X.column(j, X.describe(j)).values
        if isinstance(exposure, Text):
            raise ValueError(f"exposure must be numbers, but {X.describe(j)} holds text")
    given = read_weights(exposure, X.rows, "exposure")
    if not given @ outcomes.weights:
        raise ValueError("exposure is zero in every row")
    if exposures is None and offset is None:
        outcomes = replace(outcomes, predicted=outcomes.predicted * given[:, None])
    return replace(outcomes, exposures=given)


def with_power(outcomes: Outcomes, model: Any, power: Any) -> Outcomes:
    """A power that was not asked for is left at 0 if the outcomes have no such deviance."""
    if power is None:
        own = _own_power(model, outcomes)
        return replace(outcomes, power=own) if _has_deviance(outcomes, own) else outcomes
    if not isinstance(power, Real) or not (power == 0 or 1 <= float(power) <= 2):
        raise ValueError(f"tweedie_power must be 0 or from 1 to 2, not {power!r}")
    if power and not _has_deviance(outcomes, float(power)):
        raise ValueError(
            f"tweedie_power={power} needs a regression with positive predictions, and y "
            + ("above zero" if power == 2 else "of zero or more")
        )
    return replace(outcomes, power=float(power))


def _own_power(model: Any, outcomes: Outcomes) -> float:
    loss = str(getattr(model, "loss", ""))
    if loss == "tweedie":
        return float(model.tweedie_power)
    native = native_model(model)
    has_log_link = native is not None and native._core.head.link == _core.Link.log
    return _POWERS.get(loss, float(has_log_link or outcomes.exposures is not None))


def _has_deviance(outcomes: Outcomes, power: float) -> bool:
    counted = outcomes.weights > 0
    actual, predicted = outcomes.actual[counted], outcomes.predicted[counted]
    is_possible = (predicted > 0) & (actual > 0 if power == 2 else actual >= 0)
    return not outcomes.classifies and bool(np.all(is_possible | (predicted == 0) & (actual == 0)))
