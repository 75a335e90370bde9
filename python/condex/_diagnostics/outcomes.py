"""What a model predicted beside what happened, in one form for regression and classification."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from condex._input.columns import to_array
from condex._input.vectors import read_numbers
from condex._model import Model
from condex._typing import Array, ColumnLike, Floats, TableLike

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Outcomes:
    """Arrays of shape (rows, outputs).

    A classifier's outputs are class indicators and their probabilities; with two classes, only
    those of the second. One with no probabilities counts as certain.
    """

    actual: Floats
    predicted: Floats
    # Actual minus predicted.
    residuals: Floats
    # What to call each output, which is nothing for a regression's only one.
    names: list[str]
    classifies: bool = False
    has_probabilities: bool = False

    def metrics(self, rows: Array | slice) -> dict[str, float]:
        """Errors on at least one row. The first is the main one."""
        actual, predicted = self.actual[rows], self.predicted[rows]
        if not self.classifies:
            return _regression_metrics(actual, self.residuals[rows])
        if len(self.names) == 1:
            actual, predicted = np.c_[1 - actual, actual], np.c_[1 - predicted, predicted]
        truth = actual.argmax(axis=1)
        error_rate = float(np.mean(predicted.argmax(axis=1) != truth))
        if not self.has_probabilities:
            return {"error_rate": error_rate}
        likelihoods = predicted[np.arange(len(truth)), truth].clip(_SMALLEST_PROBABILITY)
        metrics = {
            "log_loss": float(-np.log(likelihoods).mean()),
            "brier": float(np.square(self.residuals[rows]).sum(axis=1).mean()),
            "error_rate": error_rate,
        }
        if len(self.names) == 1:
            metrics["auc"] = _area_under_roc(predicted[truth == 1, 1], predicted[truth == 0, 1])
        return metrics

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
        rounding = 1e-9 * np.abs(self.actual).max(axis=0)
        units = np.maximum(root_mean_square(self.residuals, axis=0), rounding)
        return np.asarray(np.where(units > 0, units, 1))

    def row_errors(self) -> Floats:
        """How wrong each row is. Regression outputs count alike, whatever their units."""
        errors: Floats = np.abs(self.residuals / (1 if self.classifies else self.units())).mean(1)
        return errors


def root_mean_square(values: Floats, axis: int | None = None) -> Any:
    """It does not overflow or underflow where the squares would."""
    largest = np.abs(values).max(axis=axis)
    return largest * np.sqrt(np.square(values / np.where(largest > 0, largest, 1)).mean(axis=axis))


def _regression_metrics(actual: Floats, residuals: Floats) -> dict[str, float]:
    rmse = float(root_mean_square(residuals))
    spread = float(root_mean_square(actual - actual.mean(axis=0)))
    return {
        "rmse": rmse,
        "mae": float(np.abs(residuals).mean()),
        "max_error": float(np.abs(residuals).max()),
        "r2": 1 - (rmse / spread) * (rmse / spread) if np.ptp(actual, axis=0).any() else np.nan,
    }


def _area_under_roc(positives: Floats, negatives: Floats) -> float:
    if len(positives) == 0 or len(negatives) == 0:
        return np.nan
    ordered = np.sort(negatives)
    beaten = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def read_outcomes(
    model: Any, X: TableLike, y: ColumnLike, rows: int, offset: ColumnLike | None
) -> Outcomes:
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise TypeError(f"model must be a fitted model with a predict method, not {model!r}")
    target = to_array(y, "y")
    if target.ndim not in (1, 2) or len(target) != rows or target.size == 0:
        raise ValueError(f"y has shape {target.shape}, but X has {rows} rows")
    extra = {} if offset is None else {"offset": offset}
    classes = model.classes if isinstance(model, Model) else getattr(model, "classes_", None)
    if classes is None:
        predicted = _finite_matrix(model.predict(X, **extra), "the model's prediction")
        actual = _finite_matrix(target, "y")
        outputs = actual.shape[1]
        names = [f"output {c}" for c in range(outputs)] if outputs > 1 else [""]
        _require_shape(predicted, actual.shape)
        return Outcomes(actual, predicted, actual - predicted, names)

    if target.size != rows:
        raise ValueError(f"y has shape {target.shape}, but a classifier needs one label a row")
    labels = np.asarray(classes).tolist()
    actual = _indicators(target, labels, "y")
    if has_probabilities := _gives_probabilities(model):
        predicted = _finite_matrix(model.predict_proba(X, **extra), "the model's probability")
    else:
        predicted = _indicators(np.asarray(model.predict(X, **extra)), labels, "the prediction")
    _require_shape(predicted, actual.shape)
    kept = slice(1 if len(labels) == 2 else 0, None)
    actual, predicted = actual[:, kept], predicted[:, kept].clip(0, 1)
    names = [f"class {label!r}" for label in labels[kept]]
    return Outcomes(actual, predicted, actual - predicted, names, True, has_probabilities)


def _gives_probabilities(model: Any) -> bool:
    if isinstance(model, Model):
        link = model._core.head.link
        return link != link.identity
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
