"""Samples and problems for learners, and a schema's features as plain numbers."""

import numpy as np

from condex import _core
from condex._fit.learner import Problem
from condex._fit.resampling import Resampling
from condex._fit.sample import Sample
from condex._input.tables import open_table, read_for_fit

SQUARED = _core.Objective.regression("squared_error")
NO_CLASSES = _core.Labels.of_texts([])


def sample_of(X, y=None, loss=SQUARED):
    table, schema = read_for_fit(open_table(X), None)
    folds = _core.StatisticFolds(np.arange(10, dtype=np.uint8), False)
    y = np.zeros(table.rows) if y is None else np.ascontiguousarray(y, float)
    return Sample(table, schema, loss, y, statistic_folds=folds)


def problem_of(sample):
    return Problem(_core.Head(sample.loss, NO_CLASSES, False, False), Resampling(0), jobs=1)


def identity_model(schema, columns):
    """A linear model with an output for each of these numeric columns: its value, or -1."""
    encodings = [_core.Encoding(j, _core.Method.number, [-1]) for j in columns]
    count = len(encodings)
    head = _core.Head(SQUARED, NO_CLASSES, True, False)
    encoder, zeros = _core.Encoder(schema, encodings), np.zeros(count)
    return _core.Model.linear(schema, head, zeros, encoder, zeros, np.eye(count))
