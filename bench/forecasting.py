"""Predicting later dates: `Regressor` beside LightGBM and least squares on trend and season.

python bench/forecasting.py [series] [panels] [tables] [--tables nox texas] [--intervals]
"""

import argparse
from statistics import geometric_mean, median

import numpy as np
import pandas as pd

import condex
import peers
import series
from condex.bench import rmse


def lightgbm_error(case, features):
    """Stopped on the latest rows, and then fitted on all."""
    model = peers.fit_tuned_lightgbm(features(case.X), case.y, False, shuffle=False)
    return rmse(case.y_future, model.predict(features(case.X_future)))


def date_as_number(X):
    return X.assign(date=(X.date - pd.Timestamp(2000, 1, 1)).dt.total_seconds() / 86400)


def with_calendar(X):
    parts = ["year", "month", "day_of_year", "day_of_week"]
    return date_as_number(X).assign(**{part: getattr(X.date.dt, part) for part in parts})


def least_squares_error(case):
    """A line, with an indicator for each month and, in a daily series, for each weekday."""
    X = with_calendar(pd.concat([case.X, case.X_future]))
    seasons = ["month", "day_of_week"] if X.date.diff().median() < 7 else ["month"]
    design = pd.get_dummies(X[["date", *seasons]], columns=seasons).to_numpy(float)
    past, future = np.split(design, [len(case.y)])
    return rmse(case.y_future, future @ np.linalg.lstsq(past, case.y)[0])


def better_peer_error(case):
    return min(lightgbm_error(case, with_calendar), least_squares_error(case))


def forecast(case, intervals):
    """The predictions with `time=`, and for each row whether its 90% interval held."""
    model = condex.Regressor(time="date")
    if not intervals:
        return model.fit(case.X, case.y).predict(case.X_future), []
    model = condex.ConditionalDistribution(model).fit(case.X, case.y)
    low, high = model.interval(case.X_future).T
    return model.predict(case.X_future), list((low <= case.y_future) & (case.y_future <= high))


def report(name, ratios, covered=()):
    line = f"{name:<24}{geometric_mean(ratios):6.3f}"
    if len(ratios) > 1:
        wins = sum(ratio < 1 for ratio in ratios)
        line += f"  median {median(ratios):.3f}  worst {max(ratios):.2f}  {wins}/{len(ratios)} wins"
    print(line + (f"  90% intervals cover {np.mean(covered):.1%}" if covered else ""), flush=True)


def single_series(arguments):
    sets = {name: list(series.each_series(series.competition(name))) for name in ("m3", "tourism")}
    all_ratios, all_covered = [], []
    for name, cases in (sets | {"chicago": [series.chicago()]}).items():
        ratios, covered = [], []
        for case in cases:
            predicted, held = forecast(case, arguments.intervals)
            ratios.append(rmse(case.y_future, predicted) / better_peer_error(case))
            covered += held
        report(name, ratios, covered)
        all_ratios, all_covered = all_ratios + ratios, all_covered + covered
    report("all series", all_ratios, all_covered)


def panels(arguments):
    """One model for all the series, against the same peers for each series alone."""
    for name in ("m3", "tourism"):
        panel = series.competition(name)
        predicted, covered = forecast(panel, arguments.intervals)
        cases = zip(
            series.each_series(panel),
            series.each_series(panel._replace(y_future=predicted)),
            strict=True,
        )
        ratios = [
            rmse(case.y_future, ours.y_future) / better_peer_error(case) for case, ours in cases
        ]
        report(f"{name} as a panel", ratios, covered)


def dated_tables(arguments):
    plain, timed = [], []
    for name in arguments.tables:
        case = series.table(name)
        theirs = lightgbm_error(case, date_as_number)
        predicted = condex.Regressor().fit(case.X, case.y).predict(case.X_future)
        plain.append(rmse(case.y_future, predicted) / theirs)
        report(name, plain[-1:])
        predicted, covered = forecast(case, arguments.intervals)
        timed.append(rmse(case.y_future, predicted) / theirs)
        report(f"{name} with time=", timed[-1:], covered)
    report("all tables", plain)
    report("all tables with time=", timed)


PARTS = {"series": single_series, "panels": panels, "tables": dated_tables}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--tables", nargs="+", choices=series.TABLES, default=series.TABLES)
    parser.add_argument("--intervals", action="store_true", help="also report 90%% intervals")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
