"""Finds where and how a fitted model is wrong. It needs NumPy alone, as serving does."""

from collections.abc import Mapping
from typing import Any

from condex._diagnostics.features import Features
from condex._diagnostics.kernel import check_convergence, check_kernels
from condex._diagnostics.outcomes import read_outcomes
from condex._diagnostics.patterns import check_calibration, check_features
from condex._diagnostics.regions import read_regions, summarize
from condex._diagnostics.report import Report
from condex._diagnostics.worst_region import find_worst_region
from condex._input.tables import take_columns
from condex._typing import ColumnLike, TableLike

__all__ = ["Report", "diagnose"]


def diagnose(
    model: Any,
    X: TableLike,
    y: ColumnLike,
    regions: Mapping[str, Any] | None = None,
    *,
    offset: ColumnLike | None = None,
) -> Report:
    """Check a fitted model's errors, best on rows that it was not trained on.

    Parameters
    ----------
    model : fitted regressor or classifier
        From any library. It needs `predict`; a classifier also needs `classes_`, and its
        `predict_proba` is used if it has one.
    X : array, sparse matrix, frame, pyarrow dataset or Batches, of shape (rows, features)
    y : array of shape (rows,), or (rows, outputs) for regression
        With a dataset or `Batches`, this and `offset` may be given by name.
    regions : dict, optional
        From a name to a boolean mask of the rows, or to a function from X to such a mask.
    offset : array, optional
        Passed on to a model that was fitted with one.

    Returns
    -------
    Report
        It prints as text, renders in a notebook and has `plot`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.linspace(-1, 1, 500)[:, None]
    >>> y = X[:, 0] ** 2
    >>> feature = diagnose(LinearRegression().fit(X, y), X, y).features["column 0"]
    >>> feature.correlation_verdict, feature.pattern_verdict
    ('good', 'flag')
    """
    table, [y, offset] = take_columns(X, {"y": y, "offset": offset})
    features = Features(table, model)
    rows = features.source.rows
    masks = read_regions(regions, X, rows)
    outcomes = read_outcomes(model, table, y, rows, offset)
    checks = check_features(features, outcomes)
    return Report(
        overall=summarize("all rows", None, outcomes),
        regions={name: summarize(name, mask, outcomes, len(masks)) for name, mask in masks.items()},
        worst_region=find_worst_region(features, outcomes),
        features=checks,
        calibration=check_calibration(outcomes),
        kernels=check_kernels(model, table, outcomes, checks),
        convergence=check_convergence(model),
        outcomes=outcomes,
    )
