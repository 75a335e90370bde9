"""`Regressor()` and `Classifier()` beside peers, on real tables that no default was chosen on.

    python bench/defaults.py [--peers catboost_defaults five_catboosts] [--tables clf_hpc]
                             [--tuning] [--boosting] [--rows 4000] [--cache DIR] [--plot FILE]

The error is RMSE or log loss, and the time is that of fitting and predicting. `--cache` keeps the
peers' results between runs; their times then come from another run.
"""

import argparse
import time
from statistics import geometric_mean, median

import joblib
import numpy as np
from sklearn.metrics import log_loss

import condex
import corpus
import peers
from condex.bench import rmse


def measure(fit_predict, table, rows):
    X, y, X_test, y_test = corpus.split(table, rows)
    classifies = table.startswith("clf_")
    start = time.perf_counter()
    answers = fit_predict(X, y, X_test, classifies)
    seconds = time.perf_counter() - start
    if classifies:
        return log_loss(y_test, answers, labels=np.unique(y)), seconds
    return rmse(y_test, answers), seconds


def measure_peer(name, table, rows):
    return measure(getattr(peers, name), table, rows)


def summary(ratios, worst):
    return (
        f"geometric mean {geometric_mean(ratios):.3f}, median {median(ratios):.3f}, "
        f"worst {worst(ratios):.3f}"
    )


def draw(tables, errors, speeds, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")
    for prefix, label in (("clf_", "classes (log loss)"), ("reg_", "regression (RMSE)")):
        chosen = [table.startswith(prefix) for table in tables]
        axes.scatter(1 / speeds[chosen], errors[chosen], label=label)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlabel="time, over CatBoost's", ylabel="error, over CatBoost's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(title="condex's defaults on one table")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", default=["catboost_defaults"])
    parser.add_argument("--tables", nargs="+", choices=corpus.TABLES)
    parser.add_argument("--tuning", action="store_true", help="the tables for choosing defaults")
    parser.add_argument("--boosting", action="store_true", help="the boosters, not the blends")
    parser.add_argument("--rows", type=int, default=20_000, help="the most to train on")
    parser.add_argument("--cache", help="a folder for the peers' results")
    parser.add_argument("--plot", help="a picture of error against time, beside CatBoost's")
    arguments = parser.parse_args()
    tables = arguments.tables or (corpus.TUNING if arguments.tuning else corpus.CHECK)
    peer = joblib.Memory(arguments.cache, verbose=0).cache(measure_peer)
    fitted = {}

    def ours(X, y, X_test, classifies):
        name = "Boosting" * arguments.boosting + ("Classifier" if classifies else "Regressor")
        fitted["last"] = getattr(condex, name)().fit(X, y)
        return peers.answers(fitted["last"], X_test, classifies)

    print(f"{'table':<22}{'kB':>6}", *(f"{name:>21}" for name in ("condex", *arguments.peers)))
    results = []
    for table in tables:
        case = table, arguments.rows
        results.append([measure(ours, *case), *(peer(name, *case) for name in arguments.peers)])
        size = len(fitted["last"].model_.to_bytes()) / 1000
        cells = (f"{error:12.5g}{seconds:7.2f} s" for error, seconds in results[-1])
        print(f"{table:<22}{size:6.0f}", *cells, flush=True)
    errors, seconds = np.array(results).T
    for k, name in enumerate(arguments.peers, 1):
        ratios, speeds = errors[0] / errors[k], seconds[k] / seconds[0]
        print(f"{name}\n  error: {summary(ratios, max)}; wins {sum(ratios < 1)} of {len(tables)}")
        print(f"  speed: {summary(speeds, min)}")
        if arguments.plot and name == "catboost_defaults":
            draw(tables, ratios, speeds, arguments.plot)


if __name__ == "__main__":
    main()
