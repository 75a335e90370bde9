"""Predicting the last 20% of a table by time: `Regressor` beside LightGBM stopped on recent rows.

python bench/forecasting.py [--tables nox] [--intervals]
"""

import argparse
from statistics import geometric_mean

from sklearn.model_selection import TimeSeriesSplit

import condex
import peers
import tables
from condex.bench import rmse
from distribution import coverage

# The columns that order each table by time, where its rows are not in that order already.
ORDERS = {
    "elecdemand": [],
    "nox": [],
    "nyc_temp": ["day_of_year", "hour"],
    "hotel_rates": [],
    "flights": ["month", "day", "sched_dep_time"],
}


def split_by_time(table):
    X, y = tables.load(table)
    order = X.sort_values(ORDERS[table], kind="stable").index if ORDERS[table] else X.index
    past, future = order[: len(y) * 4 // 5], order[len(y) * 4 // 5 :]
    return X.loc[past], y[past], X.loc[future], y[future]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(ORDERS))
    parser.add_argument("--intervals", action="store_true", help="also report 90%% intervals")
    arguments = parser.parse_args()
    ratios = []
    for table in arguments.tables:
        X, y, X_test, y_test = split_by_time(table)
        model = condex.Regressor(cv=TimeSeriesSplit(3))
        # Its mean is the same model as the Regressor's alone.
        model = (condex.ConditionalDistribution(model) if arguments.intervals else model).fit(X, y)
        ours = rmse(y_test, model.predict(X_test))
        theirs = rmse(y_test, peers.fit_tuned_lightgbm(X, y, False, shuffle=False).predict(X_test))
        ratios.append(ours / theirs)
        line = f"{table:<14}{ratios[-1]:7.3f}  condex {ours:.5g}  LightGBM {theirs:.5g}"
        if arguments.intervals:
            line += f"  90% intervals cover {coverage(y_test, model.interval(X_test)):.1%}"
        print(line, flush=True)
    print(f"geometric mean {geometric_mean(ratios):.3f}")
