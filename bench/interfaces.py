"""Every feature through every interface, beside its fastest peer.

    python bench/interfaces.py [FEATURE ...] [--rows 1000 100000] [--widths 8] [--repeats 1]

Each line gives the fastest peer's time, and condex's speed-up over it through each interface. The
peers get the layout that they take fastest. interface_features.py has the work, peers and errors.
The feature `dates` has no peer: it times one row with each type of date, over one with its seconds.
"""

import argparse
import ctypes
import gc
import timeit
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

import condex
from condex.bench import Contender, compare
from interface_features import FEATURES, Problem
from serving_peers import c_timer

ONE_ROW_CALLS = 1000


def strided(X):
    spread = np.empty((len(X), 2 * X.shape[1]))[:, ::2]
    spread[...] = X
    return spread


LAYOUTS = {
    "C order": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": strided,
    "pandas": pd.DataFrame,
    "polars": partial(pl.DataFrame, orient="row"),
    "sparse": scipy.sparse.csr_matrix,
}


def load_in_c(library, model):
    handle, data = ctypes.c_void_p(), model.to_bytes()
    if library.condex_load_memory(data, ctypes.c_size_t(len(data)), ctypes.byref(handle)):
        raise RuntimeError("the C library could not load the model")
    return handle


def through_c(model, levels=None):
    """A function that gives rows' predictions, or their quantiles, with the C library."""
    library = ctypes.CDLL(f"{condex.c_api_prefix()}/lib/libcondex.so")
    handle, size, prediction, threads = load_in_c(library, model), ctypes.c_size_t, 1, 1
    ask, question = library.condex_predict, [prediction]
    if levels is not None:
        ask, question = library.condex_quantiles, [levels.ctypes, size(len(levels))]

    def predict(X):
        out, shape = np.empty((len(X), *np.shape(levels))), map(size, X.shape)
        if ask(handle, X.ctypes, *shape, None, *question, out.ctypes, size(out.size), threads):
            raise RuntimeError("the C library could not predict")
        return out

    return predict


def line(title, race, ours, theirs, calls, repeats):
    """`ours` and `theirs` map names to a function and its argument."""

    def contender(name, function, argument):
        def run():
            for _ in range(calls - 1):
                function(argument)
            return function(argument)

        return Contender(name, run, race.error)

    contenders = [contender(name, *work) for name, work in (ours | theirs).items()]
    with threadpool_limits(1 if race.served else None, "blas"):
        results = compare(contenders, repeats)
    own, best = results[: len(ours)], min(results[len(ours) :], key=lambda result: result.seconds)
    seconds = best.seconds / race.peer_share
    speedups = "  ".join(f"{result.name} {seconds / result.seconds:.1f}x" for result in own)
    errors = f"error {max(result.error for result in own):.4g} against {best.error:.4g}"
    print(f"{title}: {best.name} {seconds / calls:.3g} s | {speedups} | {errors}", flush=True)


def one_row_line(title, race, X, repeats):
    def each(function):
        return lambda rows: list(map(function, rows))

    X = X[:ONE_ROW_CALLS]
    ours = {"one row": (each(race.served.predict_one), list(X))}
    theirs = {p.name: (each(p.predict), [p.prepare(row[None]) for row in X]) for p in race.peers}
    line(f"{title}, row by row", race, ours, theirs, 1, repeats)


def quantiles_from_c_line(title, race, X, folder):
    """Each call is timed in C, which adds the reading of a clock."""
    timer, X = c_timer(folder), X[:ONE_ROW_CALLS]
    handle, quantiles = load_in_c(timer, race.served), np.empty(len(race.levels))
    statuses, seconds = np.empty((2, len(X)))
    asked = race.levels.ctypes, len(quantiles), quantiles.ctypes
    for _ in ("warming", "timed"):
        timer.time_quantiles(handle, *asked, *X.shape, X.ctypes, statuses.ctypes, seconds.ctypes)
    if statuses.any():
        raise RuntimeError("the C library could not give quantiles")
    median, slow = 1e6 * np.quantile(seconds, [0.5, 0.99])
    print(f"{title}, row by row from C: median {median:.2f} µs, p99 {slow:.2f} µs", flush=True)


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


def run_shape(problem, arguments):
    X = problem.X
    in_layout = cache(lambda name: LAYOUTS[name](X))
    for name in arguments.features:
        feature = FEATURES[name]
        if len(X) > feature.most_rows:
            continue
        race = feature.prepare(problem)
        title = f"{name}, {len(X):,} x {X.shape[1]}"
        layouts = arguments.layouts if race.reads_rows else ["C order"]
        ours = {layout: (race.ours, in_layout(layout)) for layout in layouts}
        if race.served:
            ours["C"] = through_c(race.served, race.levels), X
        some = X[: round(race.peer_share * len(X))]
        theirs = {peer.name: (peer.predict, peer.prepare(some)) for peer in race.peers}
        calls = 1 if feature.slow else max(1, 10_000 // len(X))
        gc.freeze()  # The harness collects garbage before each run.
        line(title, race, ours, theirs, calls, arguments.repeats)
        if race.served and len(X) <= ONE_ROW_CALLS:
            if race.levels is None:
                one_row_line(title, race, X, arguments.repeats)
            else:
                quantiles_from_c_line(title, race, X, problem.folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    features = [*FEATURES, "dates"]
    parser.add_argument("features", nargs="*", default=features, help=", ".join(features))
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--widths", type=int, nargs="+", default=[8, 100])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, default="build/interfaces", help="for peers' models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    if "dates" in arguments.features:
        arguments.features.remove("dates")
        dates_line(arguments.repeats)
    for rows in arguments.rows if arguments.features else ():
        for width in arguments.widths:
            run_shape(Problem(rows, width, arguments.cache.resolve()), arguments)


if __name__ == "__main__":
    main()
