"""Rows as a matrix of numbers, which a model reads as it read the table that they came from."""

import numpy as np

from condex import _core
from condex._typing import Floats


def without_targets(table: _core.Table, schema: _core.Schema) -> _core.Dataset:
    """The table, for functions that take a dataset and read only its rows."""
    loss = _core.Objective.regression("squared_error")
    return _core.Dataset(table, schema, loss, np.zeros(table.rows), None, None)


def plain_rows(data: _core.Dataset, schema: _core.Schema) -> Floats:
    """Dates are seconds and text is its code. The exposure is one."""
    rows = _core.coded_rows(data)
    for j in schema.levels:
        rows[:, j] = plain_values(rows[:, j], schema, j)
    if schema.exposure is not None:
        rows[:, schema.exposure] = 1
    return rows


def plain_values(coded: Floats, schema: _core.Schema, column: int) -> Floats:
    levels = schema.column(column).levels
    if levels.is_text or len(levels) == 0:
        return coded
    labels = np.array([*levels.tolist(), np.nan], np.float64)
    return np.asarray(labels[np.nan_to_num(coded, nan=-1).astype(np.intp)])
