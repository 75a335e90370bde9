"""The interface grid's models, asked about one row at a time.

    python bench/interface_rows.py [--repeats 3]

It times `predict_one` beside the peers, quantiles from C, and the reading of each type of date.
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import condex
from interface_c import load_in_c
from interface_distributions import LEVELS, served_distribution
from interface_forests import boosting_predict
from interface_kernels import kernel_predict
from interface_races import Problem
from serving_peers import c_timer

ONE_ROW_CALLS = 1000


def one_row_line(feature, problem, repeats):
    def micros(function, rows):
        runs = timeit.repeat(lambda: list(map(function, rows)), number=1, repeat=repeats)
        return 1e6 * min(runs) / len(rows)

    race = feature(problem)
    ours = micros(race.ours.__self__.predict_one, list(problem.X))
    with threadpool_limits(1, "blas"):
        theirs, name = min(
            (micros(peer.predict, [peer.prepare(row[None]) for row in problem.X]), peer.name)
            for peer in race.peers
        )
    title = f"{feature.__name__}, {problem.width} columns"
    print(f"{title}: {ours:.2f} µs, {theirs / ours:.1f}x as fast as {name}", flush=True)


def quantiles_from_c_line(problem):
    """Each call is timed in C, which adds the reading of a clock."""
    timer, X = c_timer(problem.folder), problem.X
    handle, quantiles = load_in_c(timer, served_distribution(problem.width)), np.empty(len(LEVELS))
    statuses, seconds = np.empty((2, len(X)))
    asked = LEVELS.ctypes, len(quantiles), quantiles.ctypes
    for _ in ("warming", "timed"):
        timer.time_quantiles(handle, *asked, *X.shape, X.ctypes, statuses.ctypes, seconds.ctypes)
    if statuses.any():
        raise RuntimeError("the C library could not give quantiles")
    median, slow = 1e6 * np.quantile(seconds, [0.5, 0.99])
    title = f"quantiles from C, {problem.width} columns"
    print(f"{title}: median {median:.2f} µs, p99 {slow:.2f} µs", flush=True)


def dates_line(repeats):
    """What `predict_one` takes to read a date, beyond what it takes for a number."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 7)))
    naive = pd.date_range("2024-03-01", periods=len(X), freq="61min")
    for title, dates in ("naive", naive), ("zoned", naive.tz_localize("UTC").tz_convert("CET")):
        model = condex.BoostingRegressor(n_estimators=30).fit(X.assign(at=dates), X[0]).model_
        date = dates[500]
        values = {"seconds": date.timestamp(), "datetime": date.to_pydatetime()}
        values |= {"Timestamp": date, "ISO text": date.isoformat()}
        if date.tz is None:
            values |= {"date": date.date(), "datetime64": date.to_datetime64()}
        micros = {}
        for name, value in values.items():
            call = partial(model.predict_one, [*X.iloc[500], value])
            runs = timeit.repeat(call, number=ONE_ROW_CALLS, repeat=20 * repeats)
            micros[name] = 1e6 * min(runs) / ONE_ROW_CALLS
        plain = micros.pop("seconds")
        extra = "  ".join(f"{name} {time - plain:+.2f}" for name, time in micros.items())
        print(f"dates, {title}, one row: seconds {plain:.2f} µs | {extra}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, default="build/interfaces", help="for peers' models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for width in (8, 100):
        problem = Problem(ONE_ROW_CALLS, width, arguments.cache.resolve())
        for feature in (boosting_predict, kernel_predict):
            one_row_line(feature, problem, arguments.repeats)
        quantiles_from_c_line(problem)
    dates_line(arguments.repeats)


if __name__ == "__main__":
    main()
