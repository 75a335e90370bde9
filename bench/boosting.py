"""Time to fit boosted trees, binning included, beside LightGBM, XGBoost and scikit-learn.

    python bench/boosting.py [WORKLOAD ...] [--repeats 3] [--peers lightgbm xgboost]
    python bench/boosting.py --memory [WORKLOAD ...]

Unless a workload says otherwise: 100 rounds, 63 leaves, 255 bins, rate 0.1 and 20 rows a leaf. The
error is the test RMSE, or the log loss for classes.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import scipy.sparse
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_pinball_loss

import condex
import tables
from condex import _core
from condex.bench import Contender, compare, friedman, report, rmse
from memory import in_fresh_process, peak_megabytes

THREADS = _core.threads(0)


class Workload(NamedTuple):
    # Returns X, y, X_test, y_test.
    load: Callable
    classifies: bool = False
    rounds: int = 100
    leaves: int = 63
    quantile: float | None = None


def synthetic(rows, features):
    return *friedman(rows, features), *friedman(50_000, features, seed=1)


def real(name):
    return partial(tables.shuffled_split, name, most_rows=None)


def held_out_fifth(X, y):
    cut = len(y) // 5
    return X[cut:], y[cut:], X[:cut], y[:cut]


def categorical():
    """200,000 training rows of twelve categories, which have from 3 to 5,000 levels."""
    rng = np.random.default_rng(0)
    sizes = (3, 5, 8, 12, 20, 30, 50, 100, 200, 250, 1000, 5000)
    codes = [rng.integers(size, size=250_000) for size in sizes]
    effects = [rng.standard_normal(size)[code] for size, code in zip(sizes, codes, strict=True)]
    y = sum(effects) + effects[0] * effects[4] + rng.standard_normal(250_000)
    frame = pd.DataFrame({f"c{j}": pd.Categorical(code) for j, code in enumerate(codes)})
    return held_out_fifth(frame, y)


def word_counts():
    """100,000 training rows of 50 words each, drawn by Zipf's law from 20,000."""
    rng = np.random.default_rng(0)
    rows, words = 125_000, 20_000
    chances = 1 / np.arange(10, words + 10)
    drawn = rng.choice(words, size=(rows, 50), p=chances / chances.sum())
    positions = np.arange(rows, dtype=np.int32).repeat(50), drawn.ravel().astype(np.int32)
    X = scipy.sparse.csr_matrix((np.ones(drawn.size), positions), shape=(rows, words))
    weights = rng.standard_normal(words) * (rng.random(words) < 0.2)
    return held_out_fifth(X, (X @ weights + rng.logistic(size=rows) > 0).astype(int))


HEADLINE = {
    "tall": Workload(partial(synthetic, 1_000_000, 28)),
    "wide": Workload(partial(synthetic, 50_000, 500)),
    "flights": Workload(real("flights")),
    "diamonds": Workload(real("diamonds")),
    "vote2016": Workload(real("vote2016"), classifies=True),
    "mnist5k": Workload(real("mnist5k"), classifies=True),
}
WORKLOADS = HEADLINE | {
    "deep": Workload(partial(synthetic, 200_000, 28), leaves=1023),
    "stumps": Workload(partial(synthetic, 200_000, 28), rounds=500, leaves=2),
    "small": Workload(partial(synthetic, 1000, 10)),
    "categorical": Workload(categorical),
    "sparse": Workload(word_counts, classifies=True),
    "quantile": Workload(partial(synthetic, 200_000, 28), quantile=0.9),
}


def make_condex(work):
    kind = condex.BoostingClassifier if work.classifies else condex.BoostingRegressor
    loss = {"loss": "quantile", "quantile": work.quantile} if work.quantile else {}
    return kind(
        n_estimators=work.rounds,
        learning_rate=0.1,
        max_leaf_nodes=work.leaves,
        min_samples_leaf=20,
        max_bins=255,
        l2_regularization=0,
        subsample=1,
        max_features=1,
        **loss,
    )


def make_lightgbm(work, **settings):
    kind = lightgbm.LGBMClassifier if work.classifies else lightgbm.LGBMRegressor
    loss = {"objective": "quantile", "alpha": work.quantile} if work.quantile else {}
    return kind(
        n_estimators=work.rounds,
        num_leaves=work.leaves,
        n_jobs=THREADS,
        verbose=-1,
        **loss,
        **settings,
    )


def make_xgboost(work):
    """It limits a leaf's Hessian, not its rows; for classes, its default limit stands."""
    kind = xgboost.XGBClassifier if work.classifies else xgboost.XGBRegressor
    loss = {"objective": "reg:quantileerror", "quantile_alpha": work.quantile}
    return kind(
        n_estimators=work.rounds,
        learning_rate=0.1,
        grow_policy="lossguide",
        max_leaves=work.leaves,
        max_depth=0,
        max_bin=255,
        min_child_weight=1 if work.classifies else 20,
        reg_lambda=0,
        enable_categorical=True,
        n_jobs=THREADS,
        **(loss if work.quantile else {}),
    )


def make_scikit_learn(work):
    kind = HistGradientBoostingClassifier if work.classifies else HistGradientBoostingRegressor
    loss = {"loss": "quantile", "quantile": work.quantile} if work.quantile else {}
    return kind(max_iter=work.rounds, max_leaf_nodes=work.leaves, early_stopping=False, **loss)


PEERS = {
    "lightgbm": make_lightgbm,
    "lightgbm-quantized": partial(make_lightgbm, use_quantized_grad=True),
    "xgboost": make_xgboost,
    "scikit-learn": make_scikit_learn,
}
MAKERS = {"condex": make_condex} | PEERS


def fit_forests(work, X, y):
    """condex's model, LightGBM's booster and XGBoost's."""
    makers = make_condex, make_lightgbm, make_xgboost
    ours, light, extreme = (make(work).fit(X, y) for make in makers)
    return ours.model_, light.booster_, extreme.get_booster()


def held_out_error(work, X, y, model):
    if work.classifies:
        return log_loss(y, model.predict_proba(X))
    if work.quantile is None:
        return rmse(y, model.predict(X))
    return mean_pinball_loss(y, model.predict(X), alpha=work.quantile)


def time_workload(name, peers, repeats):
    work = WORKLOADS[name]
    X, y, X_test, y_test = work.load()
    error = partial(held_out_error, work, X_test, y_test)
    contenders = [
        Contender(who, partial(MAKERS[who](work).fit, X, y), error) for who in ("condex", *peers)
    ]
    return report(name, compare(contenders, repeats))


def fit_megabytes(name, who):
    X, y, _, _ = WORKLOADS[name].load()
    return peak_megabytes(partial(MAKERS[who](WORKLOADS[name]).fit, X, y))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS)
    parser.add_argument("--memory", action="store_true", help="measure memory, not time")
    arguments = parser.parse_args()
    speedups = {}
    for name in arguments.workloads or (HEADLINE if arguments.memory else WORKLOADS):
        if arguments.memory:
            for who in ("condex", "lightgbm"):
                print(f"{name:<12}{who:<10}{in_fresh_process(fit_megabytes, name, who):7.1f} MB")
        else:
            peers = arguments.peers or (PEERS if name in HEADLINE else ["lightgbm"])
            speedups[name] = time_workload(name, peers, arguments.repeats)
    if HEADLINE.keys() <= speedups.keys():
        print(
            f"geometric mean of the first six: {geometric_mean(map(speedups.get, HEADLINE)):.2f}x"
        )


if __name__ == "__main__":
    main()
