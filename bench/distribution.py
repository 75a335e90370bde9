"""`ConditionalDistribution()` beside nine LightGBM quantile models of 300 trees each.

python bench/distribution.py [--tables concrete nox] [--shuffles 1]
"""

import argparse
from statistics import geometric_mean

import lightgbm
import numpy as np
from sklearn.metrics import mean_pinball_loss

import condex
import tables

LEVELS = np.array([0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95])


def pinball(y, quantiles, levels=LEVELS):
    pairs = zip(quantiles.T, levels, strict=True)
    return np.mean([mean_pinball_loss(y, column, alpha=level) for column, level in pairs])


def coverage(y, intervals):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, -1]))


def measure(table, seed):
    X, y, X_test, y_test = tables.shuffled_split(table, seed)
    ours = condex.ConditionalDistribution().fit(X, y)
    peer = lightgbm.LGBMRegressor(objective="quantile", n_estimators=300, verbose=-1)
    theirs = np.column_stack([peer.set_params(alpha=q).fit(X, y).predict(X_test) for q in LEVELS])
    return (
        pinball(y_test, ours.quantile(X_test, LEVELS)),
        pinball(y_test, theirs),
        coverage(y_test, ours.interval(X_test)),
        coverage(y_test, theirs),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=tables.REGRESSION)
    parser.add_argument("--shuffles", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{'table':<14}{'pinball ratio':>14}{'90% covers':>12}{'LightGBM':>10}")
    ratios = []
    for table in arguments.tables:
        runs = [measure(table, seed) for seed in range(arguments.shuffles)]
        ours, theirs, covered, peer_covered = np.mean(runs, axis=0)
        ratios.append(ours / theirs)
        print(f"{table:<14}{ratios[-1]:14.3f}{covered:12.1%}{peer_covered:10.1%}", flush=True)
    print(f"geometric mean {geometric_mean(ratios):.3f}")
