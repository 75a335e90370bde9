"""What a model predicted beside what happened, in one form for regression and classification."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from condex._core import Link
from condex._diagnostics.features import native_model
from condex._diagnostics.measures import (
    area_under_roc,
    effective_rows,
    regression_metrics,
    root_mean_square,
    tweedie_deviance,
)
from condex._input.columns import to_array
from condex._input.vectors import read_numbers, read_weights
from condex._model import Model
from condex._typing import Array, ColumnLike, Floats, TableLike

_SMALLEST_PROBABILITY = 1e-15
# A total of values of both signs must be this many standard errors from zero to be divided by.
_CLEAR_TOTAL = 4.0
_ALL = slice(None)


@dataclass(frozen=True)
class Outcomes:
    """Arrays of shape (rows, outputs).

    A classifier's outputs are class indicators and their probabilities; with two classes, only
    those of the second. One with no probabilities counts as certain.
    """

    actual: Floats
    predicted: Floats
    # One for each row.
    weights: Floats
    # What to call each output, which is nothing for a regression's only one.
    names: list[str]
    classifies: bool = False
    has_probabilities: bool = False
    # Whether each output is a question of its own, answered yes or no.
    is_binary: bool = False
    # The probability from which the model answers yes, if it is not a half.
    threshold: float | None = None
    # What multiplies a constant rate in each row, if anything does.
    exposures: Floats | None = None
    # Of the Tweedie deviance that judges a regression. At 0 that is the squared error.
    power: float = 0.0

    @cached_property
    def residuals(self) -> Floats:
        """Actual minus predicted."""
        return self.actual - self.predicted

    @cached_property
    def has_totals(self) -> bool:
        """Whether actual over expected means something, which it does not for totals near zero."""
        if self.classifies:
            return self.has_probabilities
        actual, expected = (self.mean(values) for values in (self.actual, self.predicted))
        error = root_mean_square(self.actual, self.weights) / np.sqrt(effective_rows(self.weights))
        is_clear = (self.actual >= 0).all(axis=0) | (np.abs(actual) > _CLEAR_TOTAL * error)
        return bool(np.all(is_clear & (expected != 0) & (np.sign(actual) != -np.sign(expected))))

    def mean(self, values: Floats, rows: Array | slice = _ALL) -> Any:
        """The weighted mean of some rows."""
        return np.average(values[rows], axis=0, weights=self.weights[rows])

    def metrics(self, rows: Array) -> dict[str, float]:
        """Errors on at least one row of positive weight. The first is the main one."""
        actual, predicted, weights = self.actual[rows], self.predicted[rows], self.weights[rows]

        def mean(values: Floats) -> float:
            return float(np.average(values, weights=weights))

        if not self.classifies:
            metrics = regression_metrics(actual, actual - predicted, weights)
            deviance = {"deviance": mean(self.losses(actual, predicted))} if self.power else {}
            return deviance | metrics
        error_rate = mean(self._mistakes(actual, predicted))
        if not self.has_probabilities:
            return {"error_rate": error_rate}
        squares = np.square(actual - predicted)
        metrics = {
            "log_loss": mean(self.losses(actual, predicted)),
            "brier": mean(squares.mean(axis=1) if self.is_binary else squares.sum(axis=1)),
            "error_rate": error_rate,
        }
        if len(self.names) == 1:
            metrics["auc"] = area_under_roc(predicted[:, 0], actual[:, 0] == 1, weights)
        return metrics

    def losses(self, actual: Floats, predicted: Floats) -> Floats:
        """Each row's deviance, log loss or error. Squared errors are in the outputs' spreads."""
        if not self.classifies and self.power:
            losses = tweedie_deviance(actual, predicted, self.power).mean(axis=1)
        elif not self.classifies:
            spreads = root_mean_square(self.actual - self.mean(self.actual), self.weights)
            losses = np.square((actual - predicted) / np.maximum(spreads, self.units())).mean(1)
        elif not self.has_probabilities:
            losses = self._mistakes(actual, predicted)
        else:
            chances = np.where(actual == 1, predicted, 1 - predicted if self.is_binary else 1)
            logs = np.log(chances.clip(_SMALLEST_PROBABILITY))
            losses = -(logs.mean(axis=1) if self.is_binary else logs.sum(axis=1))
        return np.asarray(losses)

    def _mistakes(self, actual: Floats, predicted: Floats) -> Floats:
        if self.is_binary:
            says_yes = predicted > 0.5 if self.threshold is None else predicted >= self.threshold
            return np.asarray((says_yes != actual).mean(axis=1))
        return np.asarray(predicted.argmax(axis=1) != actual.argmax(axis=1), np.float64)

    def standardized(self) -> tuple[Floats, Floats]:
        """Residuals in units of each output's root mean square, and their least variance.

        The latter is what a classifier's own probabilities imply. It keeps a group in which a
        rare class happens not to occur from looking precise.
        """
        units = self.units()
        chance = self.predicted if self.classifies else np.zeros_like(self.predicted)
        return self.residuals / units, chance * (1 - chance) / units / units

    def units(self) -> Floats:
        """Each output's root mean square residual, or more if that is only rounding."""
        rounding = 1e-9 * np.abs(self.actual[self.weights > 0]).max(axis=0)
        units = np.maximum(root_mean_square(self.residuals, self.weights), rounding)
        return np.asarray(np.where(units > 0, units, 1))

    def row_errors(self) -> Floats:
        """How wrong each row is. Regression outputs count alike, whatever their units."""
        errors: Floats = np.abs(self.residuals / (1 if self.classifies else self.units())).mean(1)
        return errors


def read_outcomes(
    model: Any,
    X: TableLike,
    y: ColumnLike,
    weights: Floats,
    offset: ColumnLike | None,
) -> Outcomes:
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise TypeError(f"model must be a fitted model with a predict method, not {model!r}")
    target, rows = to_array(y, "y"), len(weights)
    if target.ndim not in (1, 2) or len(target) != rows or target.size == 0:
        raise ValueError(f"y has shape {target.shape}, but X has {rows} rows")
    extra = {} if offset is None else {"offset": offset}
    classes = model.classes if isinstance(model, Model) else getattr(model, "classes_", None)
    if classes is None:
        predicted = _finite_matrix(model.predict(X, **extra), "the model's prediction")
        actual = _finite_matrix(target, "y")
        _require_shape(predicted, actual.shape)
        return Outcomes(actual, predicted, weights, output_names(None, actual.shape[1]))

    has_probabilities, has_labels = _gives_probabilities(model), target.size > rows
    labels = [0, 1] if has_labels else np.asarray(classes).tolist()

    def indicators(values: Array, what: str) -> Floats:
        matrix = _indicators(values, labels, what)
        return matrix[:, 1].reshape(len(values), -1) if has_labels else matrix

    actual = indicators(target, "y")
    if has_probabilities:
        predicted = _finite_matrix(model.predict_proba(X, **extra), "the model's probability")
    else:
        predicted = indicators(np.asarray(model.predict(X, **extra)), "the prediction")
    _require_shape(predicted, actual.shape)
    is_binary = len(labels) == 2
    kept = slice(int(is_binary and not has_labels), None)
    actual, predicted = actual[:, kept], predicted[:, kept].clip(0, 1)
    names = output_names(labels, actual.shape[1])
    native = native_model(model)
    threshold = native._core.head.threshold if native and has_probabilities else None
    return Outcomes(
        actual, predicted, weights, names, True, has_probabilities, is_binary, threshold
    )


def output_names(classes: list[Any] | None, outputs: int) -> list[str]:
    if classes is None:
        return [f"output {c}" for c in range(outputs)] if outputs > 1 else [""]
    if len(classes) == 2 and outputs > 1:
        return [f"label {c}" for c in range(outputs)]
    return [f"class {label!r}" for label in classes[-outputs:]]


def read_row_weights(sample_weight: ColumnLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = read_weights(sample_weight, rows, "sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    return weights


def _gives_probabilities(model: Any) -> bool:
    if isinstance(model, Model):
        return model._core.head.link != Link.identity
    return hasattr(model, "predict_proba")


def _finite_matrix(values: Any, what: str) -> Floats:
    numbers = read_numbers(values, what)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{what} contains NaN or infinity")
    return numbers[:, None] if numbers.ndim == 1 else numbers


def _require_shape(predicted: Floats, shape: tuple[int, ...]) -> None:
    if predicted.shape != shape:
        raise ValueError(f"the model predicts shape {predicted.shape}, but y calls for {shape}")


def _indicators(values: Array, labels: list[Any], what: str) -> Floats:
    code_of = {label: code for code, label in enumerate(labels)}
    try:
        codes = [code_of[value] for value in values.ravel().tolist()]
    except KeyError as error:
        raise ValueError(
            f"{what} has the label {error.args[0]!r}, but the model's classes are {labels[:10]}"
        ) from None
    return np.equal.outer(codes, np.arange(len(labels))).astype(np.float64)
