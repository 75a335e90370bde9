"""`diagnose` looks at the calendar parts of a date."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import condex


def report_on(dates, y):
    X, y = pd.DataFrame({"at": dates}), y + np.random.default_rng(0).normal(size=len(y))
    return condex.diagnose(DummyRegressor().fit(X, y), X, y)


@pytest.mark.parametrize("as_text", [False, True])
def test_hours_and_weekdays_are_those_of_the_columns_zone(as_text):
    dates = pd.date_range("2024-01-01", periods=4 * 168, freq="h", tz="Asia/Tokyo")
    y = 6.0 * (dates.day_of_week == 5) * (dates.hour < 12)
    report = report_on([date.isoformat() for date in dates] if as_text else dates, y)
    assert set(report.features) == {"at", "at.hour", "at.weekday"}
    assert report.features["at.hour"].verdict == report.features["at.weekday"].verdict == "flag"
    assert set(report.worst_region.name.split(" and ")) == {"at.weekday is Sat", "at.hour <= 11"}


def test_only_parts_that_vary_are_checked():
    dates = pd.date_range("2015-01-01", periods=1000, freq="D")
    report = report_on(dates.where(dates.day > 1), 3.0 * (dates.month == 12))
    assert set(report.features) == {"at", "at.weekday", "at.day", "at.month"}
    bins = report.features["at.month"].bins
    assert bins.labels[bins.means.argmax()] == "Dec"
    assert report.features["at.weekday"].verdict != "flag"


def test_bins_of_days_end_on_whole_days():
    days = pd.date_range("2024-01-01", periods=400)
    X, y = pd.DataFrame({"day": days}), np.arange(400.0)
    bins = condex.diagnose(DummyRegressor().fit(X, y), X, y).features["day"].bins
    edges = [label.removeprefix("<= ") for label in bins.labels[:-1]]
    assert edges == list(days[bins.rows.cumsum()[:-1] - 1].strftime("%F"))
