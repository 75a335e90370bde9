"""Finds where and how a fitted model is wrong. It needs NumPy alone, as serving does."""

from collections.abc import Mapping
from typing import Any

from condex._diagnostics.column_effects import effects
from condex._diagnostics.effect_tables import Effects
from condex._diagnostics.features import Features
from condex._diagnostics.kernel import check_convergence, check_kernels
from condex._diagnostics.outcomes import read_outcomes, read_row_weights
from condex._diagnostics.patterns import check_calibration, check_features
from condex._diagnostics.rates import with_exposure, with_power
from condex._diagnostics.regions import read_regions, summarize
from condex._diagnostics.report import Report
from condex._diagnostics.skill import measure_skill
from condex._diagnostics.unseen import find_unseen
from condex._diagnostics.worst_region import find_worst_region
from condex._input.tables import take_columns
from condex._typing import ColumnLike, TableLike

__all__ = ["Effects", "Report", "diagnose", "effects"]


def diagnose(
    model: Any,
    X: TableLike,
    y: ColumnLike,
    regions: Mapping[str, Any] | None = None,
    *,
    sample_weight: ColumnLike | None = None,
    exposure: ColumnLike | None = None,
    offset: ColumnLike | None = None,
    tweedie_power: float | None = None,
) -> Report:
    """Check a fitted model's errors, best on rows that it was not trained on.

    Parameters
    ----------
    model : fitted regressor or classifier
        From any library. It needs `predict`; a classifier also needs `classes_`, and its
        `predict_proba` is used if it has one.
    X : array, sparse matrix, frame, pyarrow dataset or Batches, of shape (rows, features)
    y : array of shape (rows,), or (rows, outputs) for regression
        With a dataset or `Batches`, this and the other columns may be given by name.
    regions : dict, optional
        From a name to a boolean mask of the rows, or to a function from X to such a mask.
    sample_weight : array of shape (rows,), optional
        Only the ratios matter. A row of weight zero is ignored.
    exposure : array of shape (rows,), or a column's name, optional
        Multiplies the predictions of a model of rates, to compare them with totals in y. It is not
        applied again to a model that was fitted with `exposure=`, or is given an `offset`.
    offset : array, optional
        Passed on to a model that was fitted with one.
    tweedie_power : float, optional
        Of the deviance: 1 for Poisson, 2 for gamma or between them, or 0 for none. By default it
        is the model's own, or else 1 with a log link or an exposure.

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
    given = {"y": y, "sample_weight": sample_weight, "offset": offset}
    table, [y, sample_weight, offset] = take_columns(X, given)
    features = Features(table, model)
    rows = features.source.rows
    masks = read_regions(regions, X, rows)
    outcomes = read_outcomes(model, table, y, read_row_weights(sample_weight, rows), offset)
    outcomes = with_exposure(outcomes, model, features.source, exposure, offset)
    outcomes = with_power(outcomes, model, tweedie_power)
    checks = check_features(features, outcomes)
    return Report(
        overall=summarize("all rows", None, outcomes),
        skill=measure_skill(outcomes),
        regions={name: summarize(name, mask, outcomes, len(masks)) for name, mask in masks.items()},
        worst_region=find_worst_region(features, outcomes),
        features=checks,
        calibration=check_calibration(outcomes),
        unseen=find_unseen(model, table),
        kernels=check_kernels(model, table, outcomes, checks),
        convergence=check_convergence(model),
        outcomes=outcomes,
    )
