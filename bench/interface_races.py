"""The data that interfaces.py times every feature on, and what a feature must say about itself.

Fits use all threads and are judged on other rows. Served models have one thread, as their fastest
peers do, and are trained on those other rows.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import condex
from condex.bench import rmse
from serving_peers import Server

# Errors of transforms and predictions are taken on this many rows.
JUDGED = 1000
_OTHER_ROWS = 5000
_TWO_YEARS = 2 * 365 * 86400


def draw(rows, width, seed):
    """Normal, skewed and whole-number columns, in which half the entries are zero."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, width))
    X[:, 1::3] = np.exp(X[:, 1::3] / 2)
    X[:, 2::3] = np.round(X[:, 2::3]) + 1
    X *= rng.integers(2, size=X.shape, dtype=bool)
    X += 0.0  # No negative zeros.
    trend = X @ (2 * np.cos(np.arange(width)) / np.sqrt(width))
    mean = trend + np.sin(2 * X[:, 0]) * X[:, 1] + (X[:, 3] > 0.5)
    return X, mean + (0.3 + 0.3 * np.abs(X[:, 0])) * rng.standard_normal(rows)


def with_dates(X, y, seed):
    """The last column becomes dates in no order, and y gains a daily and a weekly cycle."""
    seconds = np.random.default_rng(seed).integers(_TWO_YEARS, size=len(y))
    dates = pd.Timestamp(2024, 1, 1) + pd.to_timedelta(seconds, "s")
    frame = pd.DataFrame(X[:, :-1]).add_prefix("x").assign(date=dates)
    return frame, y + np.sin(dates.hour.to_numpy() / 4) + (dates.day_of_week > 4)


def with_calendar(frame):
    """What a peer needs in place of a date: its seconds, and the parts that condex derives."""
    dates = frame["date"].dt
    parts = [dates.hour, dates.day_of_week, dates.day, dates.day_of_year]
    seconds = dates.as_unit("s").astype(np.int64)
    return np.column_stack([frame.drop(columns="date"), seconds, *parts])


@cache
def other_rows(width):
    return draw(_OTHER_ROWS, width, seed=1)


class Problem:
    def __init__(self, rows, width, folder):
        self.X, self.y = draw(rows, width, seed=0)
        self.X_other, self.y_other = other_rows(width)
        self.width, self.folder = width, folder

    @cached_property
    def dated(self):
        return with_dates(self.X, self.y, seed=0)

    @cached_property
    def dated_other(self):
        return with_dates(self.X_other, self.y_other, seed=1)

    def fit_error(self, model):
        return rmse(self.y_other, model.predict(self.X_other))

    def prediction_error(self, predictions):
        return rmse(self.y[:JUDGED], np.ravel(predictions)[:JUDGED])


class Race(NamedTuple):
    # From the rows, in any layout, to a result.
    ours: Callable
    peers: list[Server]
    error: Callable
    # The rows, if they are not the problem's own: an array, or a frame with a date.
    X: np.ndarray | pd.DataFrame | None = None
    # The same as `ours` through the C library, from a C-ordered array.
    from_c: Callable | None = None
    # A slow peer that treats each row apart gets this share of them, and its time is scaled up.
    peer_share: float = 1


class Feature(NamedTuple):
    prepare: Callable[[Problem], Race]
    # In words, for the table.
    peers: str
    # Whether it is the work of a fitted model, and so has one thread.
    serves: bool = False
    # Slow work is timed on one layout and at most this many values, unless all are asked for.
    max_values: int | None = None
    reads_rows: bool = True


def fitter(estimator, y):
    return lambda X: clone(estimator).fit(X, y)


def one_thread(model):
    return condex.Model.from_bytes(model.to_bytes(), n_jobs=1)
