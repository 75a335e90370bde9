"""`ConditionalDistribution()` beside LightGBM's quantile models, NGBoost and scikit-survival.

    python bench/distribution.py {quantiles,survival} [--tables NAME ...] [--rows 2000]
    python bench/distribution.py forecasts

The last two peers need older libraries, so `uv` gives them an environment of their own. The peers'
answers are kept in `--cache`. Times are CPU seconds on one thread.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import mean_pinball_loss

import condex
import corpus
import series
import tables

LEVELS = np.array([0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95])
# The CRPS is twice the pinball loss, averaged over all levels.
ALL_LEVELS = (np.arange(100) + 0.5) / 100
MAX_TEST_ROWS = 4000
# The check tables, and smoother ones from outside the corpus.
REGRESSION = [name for name in corpus.CHECK if name.startswith("reg_")]
REGRESSION += ["concrete", "nox", "elecdemand"]
SURVIVAL = [name for name in corpus.SPECIAL if name.startswith("surv_")]


def pinball(y, quantiles, levels=LEVELS):
    pairs = zip(quantiles.T, levels, strict=True)
    return np.mean([mean_pinball_loss(y, column, alpha=level) for column, level in pairs])


def coverage(y, intervals):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, -1]))


def integrated_brier_score(y, event, curves, times):
    """Graf et al. (1999): each row is weighted by its chance of not yet being censored."""
    uncensored = stats.ecdf(stats.CensoredData.right_censored(y, event)).sf.evaluate
    ended = event[:, None] & (y[:, None] <= times)
    errors = ended * curves**2 / uncensored(np.nextafter(y, -np.inf)).clip(1e-9)[:, None]
    errors += (y[:, None] > times) * (1 - curves) ** 2 / uncensored(times).clip(1e-9)
    return np.trapezoid(errors.mean(axis=0), times) / np.ptp(times)


def split(name, rows):
    if name in tables.REGRESSION:
        X, y = tables.load(name)
        frame = X.assign(target=y)
    else:
        frame = (corpus.TABLES | corpus.SPECIAL)[name]()
    X = frame.sample(frac=1, random_state=0)
    y = X.pop("target").to_numpy()
    rows = min(rows, len(y) * 2 // 3)
    return X[:rows], y[:rows], X[rows:][:MAX_TEST_ROWS], y[rows:][:MAX_TEST_ROWS]


def as_numbers(X, X_test):
    """Standardized, with indicators for the common levels and for what is missing."""
    both = pd.concat([X, X_test])
    gaps = both.isna().loc[:, X.isna().any()].add_suffix(" missing")
    both = pd.get_dummies(both.join(gaps), dtype=float).astype(float)
    train = both[: len(X)]
    both = both.loc[:, (train != 0).sum() >= 10].fillna(train.median())
    values = ((both - both[: len(X)].mean()) / both[: len(X)].std()).dropna(axis=1).to_numpy()
    return values[: len(X)], values[len(X) :]


def outside_peer(name, environment, X, X_test, **arrays):
    """Its answers, and its time."""
    python = Path(environment) / "bin" / "python"
    if not python.exists():
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
        install = ["pip", "install", "--python", python, "ngboost", "scikit-survival"]
        subprocess.run([*uv, *install], check=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npz"
        X, X_test = as_numbers(X, X_test)
        np.savez(path, X=X, X_test=X_test, **arrays)
        script = Path(__file__).with_name("distribution_peers.py")
        subprocess.run([python, script, name, path], check=True)
        with np.load(path) as found:
            return found["answers"], float(found["seconds"])


def lightgbm_quantiles(X, y, X_test):
    """One model for each level, each stopped on the last 15% of the rows and fitted again."""
    columns, cut = [], len(y) * 85 // 100
    for level in LEVELS:
        model = lightgbm.LGBMRegressor(
            objective="quantile", alpha=level, n_estimators=1000, n_jobs=1, verbose=-1
        )
        stop = lightgbm.early_stopping(30, verbose=False)
        model.fit(X[:cut], y[:cut], eval_X=X[cut:], eval_y=y[cut:], callbacks=[stop])
        model.set_params(n_estimators=model.best_iteration_)
        columns.append(model.fit(X, y).predict(X_test))
    return np.column_stack(columns)


def quantile_peers(name, rows, environment):
    X, y, X_test, _ = split(name, rows)
    return lightgbm_quantiles(X, y, X_test), outside_peer("ngboost", environment, X, X_test, y=y)


def survival_split(name, rows):
    """Also the events, and the times to judge at."""
    X, y, X_test, y_test = split(name, rows)
    event, event_test = X.pop("event").to_numpy(bool), X_test.pop("event").to_numpy(bool)
    times = np.linspace(*np.quantile(y_test, [0.1, 0.9]), 50)
    return X, y, event, X_test, y_test, event_test, times


def survival_peers(name, rows, environment):
    X, y, event, X_test, _, _, times = survival_split(name, rows)
    return [
        outside_peer(peer, environment, X, X_test, y=y, event=event, times=times)[0]
        for peer in ("cox", "boosting")
    ]


def timed_fit(model, *arguments, **keywords):
    start = time.process_time()
    return model.fit(*arguments, **keywords), time.process_time() - start


def measure_quantiles(name, rows, peers):
    X, y, X_test, y_test = split(name, rows)
    forests, (normals, peer_seconds) = peers
    normals = stats.norm(*normals.T)
    model, seconds = timed_fit(condex.ConditionalDistribution(n_jobs=1), X, y)
    has_link = not np.array_equal(model.model_.decision_function(X), model.predict(X))
    mean = condex.Regressor(loss="tweedie" if has_link else "squared_error", n_jobs=1)
    mean_seconds = timed_fit(mean, X, y)[1]
    intervals = model.interval(X_test)
    fifths = np.array_split(np.argsort(model.predict(X_test), kind="stable"), 5)
    by_fifth = [coverage(y_test[part], intervals[part]) for part in fifths]
    return {
        "pinball": pinball(y_test, model.quantile(X_test, LEVELS)) / pinball(y_test, forests),
        "CRPS": pinball(y_test, model.quantile(X_test, ALL_LEVELS), ALL_LEVELS)
        / pinball(y_test, normals.ppf(ALL_LEVELS[:, None]).T, ALL_LEVELS),
        "density": np.exp(np.mean(model.log_density(X_test, y_test) - normals.logpdf(y_test))),
        "covers": coverage(y_test, intervals),
        "worst fifth": min(by_fifth),
        "best fifth": max(by_fifth),
        "time / mean's": seconds / mean_seconds,
        "speed-up": peer_seconds / seconds,
    }


def measure_survival(name, rows, peers):
    X, y, event, X_test, y_test, event_test, times = survival_split(name, rows)
    model = condex.ConditionalDistribution(n_jobs=1).fit(X, y, event=event)
    ours, cox, boosting = (
        integrated_brier_score(y_test, event_test, curves, times)
        for curves in (1 - model.cdf(X_test, times), *peers)
    )
    return {"condex": ours, "Cox": cox, "boosting": boosting, "ratio": ours / min(cox, boosting)}


def report_forecasts():
    """The share of the future that 90% intervals cover, from a bare date column."""
    groups = {name: series.each_series(series.competition(name)) for name in ("m3", "tourism")}
    for name, forecasts in (groups | {"chicago": [series.chicago()]}).items():
        covered, growth = [], []
        for X, y, X_future, y_future in forecasts:
            model = condex.ConditionalDistribution(time="date", n_jobs=1).fit(X, y)
            intervals = model.interval(X_future)
            covered.append(coverage(y_future, intervals))
            growth.append(np.ptp(intervals[-1]) / np.ptp(intervals[0]))
        line = (
            f"{name:<10}covers {np.mean(covered):.1%}; last width / first {np.median(growth):.2f}"
        )
        print(line, flush=True)


WORK = {
    "quantiles": (REGRESSION, quantile_peers, measure_quantiles),
    "survival": (SURVIVAL, survival_peers, measure_survival),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=[*WORK, "forecasts"])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--rows", type=int, default=2000, help="the most to train on")
    parser.add_argument("--cache", type=Path, default="build/distribution")
    arguments = parser.parse_args()
    if arguments.work == "forecasts":
        sys.exit(report_forecasts())
    names, run_peers, measure = WORK[arguments.work]
    run_peers = joblib.Memory(arguments.cache, verbose=0).cache(run_peers)
    results = {}
    for name in arguments.tables or names:
        peers = run_peers(name, arguments.rows, arguments.cache / "environment")
        results[name] = measure(name, arguments.rows, peers)
        print(".", end="", file=sys.stderr, flush=True)
    table = pd.DataFrame(results).T
    table.loc["geometric mean"] = table.apply(stats.gmean)
    print("", table.to_string(float_format="{:.3f}".format), sep="\n")
