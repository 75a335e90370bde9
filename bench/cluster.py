"""Fits on a local Dask cluster of one-thread worker processes.

    ./run bench cluster [kernel boosting] [--repeats 3] [--peers xgboost lightgbm] [--rows N]

The partitions are in the workers' memory before the clock starts, evenly shared out.
"""

import argparse
import itertools
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, wait
from sklearn.base import clone

import condex
import condex.dask
from boosting import HEADLINE, make_condex
from condex.bench import Contender, compare, friedman, report, rmse
from kernel import fixed

PARTITION_ROWS = 250_000


def start_cluster(workers):
    client = Client(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    client.run(lambda: __import__("condex.dask") and None)
    return client


def spread(client, values, workers=None):
    """A Dask array whose partitions go round the first `workers`, or all."""
    parts = np.array_split(values, len(values) // PARTITION_ROWS)
    placed = zip(parts, itertools.cycle(sorted(client.nthreads())[:workers]))
    futures = [client.scatter(part, workers=[worker], hash=False) for part, worker in placed]
    wait(futures)
    pairs = zip(futures, parts, strict=True)
    return da.concatenate([da.from_delayed(f, part.shape, part.dtype) for f, part in pairs])


def describe(client, distributed, local, X_test):
    traffic = client.get_events("condex")[-1][1]
    sent = traffic["bytes_sent"] / traffic["workers"] / 1e6
    print(f"  {traffic['round_trips']} round trips, and {sent:.1f} MB sent by each worker")
    expected = local.predict(X_test)
    difference = np.abs(distributed.predict(X_test) - expected).max() / expected.std()
    print(f"  predictions differ from a local fit's by at most {difference:.1e} of their spread")


def kernel(arguments):
    X, y = friedman(1_000_000)
    X_test, y_test = friedman(20_000, seed=1)
    model = fixed(X[:2000].copy())
    with start_cluster(2) as client:
        fits = [
            Contender(
                f"{count} worker(s)",
                partial(condex.dask.fit, model, spread(client, X, count), spread(client, y, count)),
                lambda fitted: rmse(y_test, fitted.predict(X_test)),
            )
            for count in (1, 2)
        ]
        results = compare(fits, arguments.repeats)
        report("Kernel solve, 1,000,000 x 10, 2,000 landmarks", results[::-1])
        describe(client, model, clone(model).fit(X, y), X_test)


def fit_xgboost(client, X, y):
    from xgboost import dask as xgboost_dask

    settings = {"grow_policy": "lossguide", "max_leaves": 63, "max_depth": 0, "max_bin": 255}
    settings |= {"eta": 0.1, "min_child_weight": 20, "lambda": 0, "tree_method": "hist"}
    matrix = xgboost_dask.DaskQuantileDMatrix(client, X, y, max_bin=255)
    return xgboost_dask.train(client, settings, matrix, 100)["booster"].inplace_predict


def fit_lightgbm(client, X, y):
    import lightgbm

    model = lightgbm.DaskLGBMRegressor(client=client, num_leaves=63, verbose=-1)
    return model.fit(X, y).to_local().predict


# LightGBM's quantized gradients diverge on a cluster, so that mode is no peer.
PEERS = {"xgboost": fit_xgboost, "lightgbm": fit_lightgbm}


def boosting(arguments):
    X, y = (values.astype(np.float32) for values in friedman(arguments.rows, 28))
    X_test, y_test = friedman(50_000, 28, seed=1)
    model = make_condex(HEADLINE["tall"])
    with start_cluster(2) as client:
        client.run(lambda: [__import__(name) for name in ("xgboost.dask", "lightgbm")] and None)
        inputs = spread(client, X), spread(client, y)
        runs = {"condex": lambda: condex.dask.fit(model, *inputs).predict}
        runs |= {name: lambda name=name: PEERS[name](client, *inputs) for name in arguments.peers}
        fits = [
            Contender(name, run, lambda predict: rmse(y_test, predict(X_test)))
            for name, run in runs.items()
        ]
        title = f"Boosting, {arguments.rows:,} x 28, two workers"
        report(title, compare(fits, arguments.repeats))
        describe(client, model, clone(model).fit(X, y), X_test)


WORKLOADS = {"kernel": kernel, "boosting": boosting}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--rows", type=int, default=5_000_000, help="for boosting")
    arguments = parser.parse_args()
    for name in arguments.workloads:
        WORKLOADS[name](arguments)
